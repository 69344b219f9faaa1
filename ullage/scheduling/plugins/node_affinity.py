"""The NodeAffinity plugin: a pod's `nodeSelector`, and its required and preferred node affinity."""

from collections.abc import Iterator

import numpy as np

from ullage.model.node import Node
from ullage.model.placement import NodeSelector, NodeSelectorTerm
from ullage.model.pod import Pod
from ullage.model.selector import Requirement
from ullage.scheduling.columns import Column
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.plugin import MAX_NODE_SCORE, SchedulerPlugin
from ullage.scheduling.state import ClusterState

_MISMATCH_REASON = "node(s) didn't match Pod's node affinity/selector"
_CONFLICT_REASON = "pod affinity terms conflict"


class NodeSelectorMismatch(FilterFailure, frozen=True):
    """The nodes lack one of the labels in the pod's `nodeSelector`."""

    key: str
    value: str
    node_table: NodeTable

    reason = _MISMATCH_REASON
    distance = Distance.NODE_LABELS

    @property
    def label(self) -> str:
        return f"not {self.key}={self.value}"

    def describe(self, node: int) -> str:
        actual = self.node_table.nodes[node].labels.get(self.key, "none")
        return f"selector: wants {self.key}={self.value}, has {actual}"


class NodeAffinityMismatch(FilterFailure, frozen=True):
    """The nodes match none of the terms of the pod's required node affinity."""

    terms: NodeSelector
    node_table: NodeTable

    reason = _MISMATCH_REASON
    label = "outside the pod's node affinity"
    distance = Distance.NODE_LABELS

    def describe(self, node: int) -> str:
        unmet = unmet_requirements(self.terms, self.node_table.nodes[node])
        return f"node affinity: wants {', '.join(map(str, unmet)) or 'nothing'}"


def unmet_requirements(selector: NodeSelector, node: Node) -> list[Requirement]:
    """Return the requirements that the node fails, in the selector's term that it comes nearest to matching."""
    unmet_by_term = [_unmet_in_term(term, node) for term in selector.node_selector_terms]
    return min(unmet_by_term, key=len, default=[])


def _unmet_in_term(term: NodeSelectorTerm, node: Node) -> list[Requirement]:
    expressions = [expression for expression in term.match_expressions if not expression.matches(node.labels)]
    fields = [field for field in term.match_fields if not field.matches({"metadata.name": node.name})]
    return expressions + fields


def pinned_nodes(pod: Pod) -> set[str] | None:
    """Return the node names that the pod's required node affinity limits it to, as a DaemonSet pod's does.

    Return None unless every term names its nodes. An empty set means that the terms contradict themselves.
    """
    required = pod.spec.affinity.node_affinity.required
    if not required or not required.node_selector_terms:
        return None
    names: set[str] = set()
    for term in required.node_selector_terms:
        name_sets = [set(field.values) for field in term.match_fields if field.operator == "In"]
        if not name_sets:
            return None
        names |= set.intersection(*name_sets)
    return names


def pre_filter(state: ClusterState, pod: Pod) -> str:
    """Reject a pod whose node affinity asks for a node with two different names."""
    return _CONFLICT_REASON if pinned_nodes(pod) == set() else ""


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    node_table = state.node_table
    for key, value in pod.spec.node_selector.items():
        matching = node_table.matching_requirement(Requirement(key, "In", (value,)))
        yield NodeSelectorMismatch(~matching, key, value, node_table)
    if required := pod.spec.affinity.node_affinity.required:
        yield NodeAffinityMismatch(~node_table.matching_terms(required), required, node_table)


def score_nodes(state: ClusterState, pod: Pod, nodes: Column) -> Column | None:
    """Score each node by the total weight of the preferred terms that it matches."""
    preferred = pod.spec.affinity.node_affinity.preferred
    if not preferred:
        return None
    weights = [term.weight * state.node_table.matching_term(term.preference)[nodes] for term in preferred]
    totals: Column = np.sum(weights, axis=0)
    return MAX_NODE_SCORE * totals // max(1, int(totals.max()))


PLUGIN = SchedulerPlugin(
    "NodeAffinity",
    pre_filter=pre_filter,
    filter=filter_nodes,
    score=score_nodes,
    weight=2,
    reasons=(_CONFLICT_REASON, r"node\(s\) didn't match (Pod's node affinity|node selector).*"),
)
