"""NodeName and NodeAffinity."""

from collections.abc import Iterator

import numpy as np

from ullage.model.node import Node
from ullage.model.placement import NodeSelector
from ullage.model.pod import Pod
from ullage.model.selector import Requirement
from ullage.scheduling.columns import Column
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.state import ClusterState

_MISMATCH = "node(s) didn't match Pod's node affinity/selector"


class NodeNameMismatch(FilterFailure, frozen=True):
    """The pod is tied to other nodes by name."""

    names: tuple[str, ...]
    by_affinity: bool

    label = "not its node"
    distance = 100.0

    @property
    def reason(self) -> str:
        how = "satisfy plugin(s) [NodeAffinity]" if self.by_affinity else "match the requested node name"
        return f"node(s) didn't {how}"

    def describe(self, node: int) -> str:
        return f"the pod is for {', '.join(self.names)}"


class NodeSelectorMismatch(FilterFailure, frozen=True):
    key: str
    value: str
    fleet: NodeTable

    reason = _MISMATCH
    distance = 3.0

    @property
    def label(self) -> str:
        return f"not {self.key}={self.value}"

    def describe(self, node: int) -> str:
        return f"selector: wants {self.key}={self.value}, has {self.fleet.nodes[node].labels.get(self.key, 'none')}"


class NodeAffinityMismatch(FilterFailure, frozen=True):
    terms: NodeSelector
    fleet: NodeTable

    reason = _MISMATCH
    label = "outside its node affinity"
    distance = 3.0

    def describe(self, node: int) -> str:
        return f"node affinity: wants {', '.join(map(str, unmet_requirements(self.terms, self.fleet.nodes[node]))) or 'nothing'}"  # noqa: E501


def unmet_requirements(terms: NodeSelector, node: Node) -> list[Requirement]:
    """What the node lacks for the term that it comes nearest to."""
    lacking = [
        [one for one in term.match_expressions if not one.matches(node.labels)]
        + [one for one in term.match_fields if not one.matches({"metadata.name": node.name})]
        for term in terms.node_selector_terms
    ]
    return min(lacking or [[]], key=len)


def pinned_nodes(pod: Pod) -> set[str] | None:
    """The only nodes that the scheduler looks at, where every term names some, as a DaemonSet's do."""
    required, names = pod.spec.affinity.node_affinity.required, set()
    if not (required and required.node_selector_terms):
        return None
    for term in required.node_selector_terms:
        if not (named := [set(field.values) for field in term.match_fields if field.operator == "In"]):
            return None
        names |= set.intersection(*named)
    return names


def conflicting_terms(state: ClusterState, pod: Pod) -> str:
    return "pod affinity terms conflict" if pinned_nodes(pod) == set() else ""


def node_name(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if names := {pod.node} if pod.node else pinned_nodes(pod):
        yield NodeNameMismatch(~state.node_table.with_names(names), tuple(sorted(names)), by_affinity=not pod.node)


def affinity(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    fleet = state.node_table
    for key, value in pod.spec.node_selector.items():
        yield NodeSelectorMismatch(~fleet.matching_requirement(Requirement(key, "In", (value,))), key, value, fleet)
    if required := pod.spec.affinity.node_affinity.required:
        yield NodeAffinityMismatch(~fleet.matching_terms(required), required, fleet)


def score(state: ClusterState, pod: Pod, feasible: Column) -> Column | None:
    if not (preferred := pod.spec.affinity.node_affinity.preferred):
        return None
    sums: Column = np.sum(
        [term.weight * state.node_table.matching_term(term.preference)[feasible] for term in preferred], axis=0
    )
    return 100 * sums // max(1, int(sums.max()))
