"""Suggests steps for a pod that passes every check but fits no node."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice

from ullage.framework.evaluation import Evaluation
from ullage.framework.node_verdict import NodeVerdict
from ullage.framework.nodes import NodeTemplate, feature_templates, make_nodes, template_like
from ullage.framework.steps import FixStep
from ullage.framework.templates import daemonset_pods_for
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.resources import RECLAIMED_RESOURCES, subtract, total
from ullage.model.wording import format_amount, short_resource_name
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugins.inter_pod_affinity import (
    AntiAffinityViolated,
    ExistingPodsAntiAffinity,
    PodAffinityUnmet,
)
from ullage.scheduling.plugins.node_affinity import NodeAffinityMismatch, NodeSelectorMismatch, unmet_requirements
from ullage.scheduling.plugins.node_resources_fit import InsufficientResource
from ullage.scheduling.plugins.node_unschedulable import NodeCordoned
from ullage.scheduling.plugins.pod_topology_spread import MaxSkewExceeded, MissingTopologyLabel
from ullage.scheduling.plugins.taint_toleration import UntoleratedTaint
from ullage.triage.fixes.cluster_steps import AddNodes, Uncordon, WaitForTermination
from ullage.triage.fixes.lower_request import LowerRequest
from ullage.triage.fixes.pod_steps import (
    DropSelector,
    RelaxNodeAffinity,
    RelaxPodAffinity,
    RelaxTopologySpread,
    Tolerate,
)

Remedy = Sequence[FixStep]
"""Steps that are only useful together."""

_MAX_NODE_GROUPS = 8
"""Remedies are suggested for this many groups of similar nodes, the nearest to fitting first."""
_MAX_TERMINATING_PODS = 200
_STUCK_TERMINATING = timedelta(minutes=2)
"""A pod that is this long past its deletion time is not expected to go soon."""
_OS_LABEL = "kubernetes.io/os"
_PLATFORM_LABELS = (_OS_LABEL, "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch")
"""A pod's images need the platform that it selects, so a fix never drops these."""


class NodeRemedies:
    """Turns the filters' failures into steps that would remove them."""

    def __init__(self, evaluation: Evaluation, pod: Pod, deepest_cut: Callable[[str], LowerRequest | None]) -> None:
        """`pod` is one of the workload's pods as they are before any fix."""
        self._requests = {resource: amount for resource, amount in pod.requests.items() if amount > 0}
        self._evaluation = evaluation
        self._snapshot = evaluation.snapshot
        self._deepest_cut = deepest_cut
        self.why_no_new_node = ""
        """A sentence about the nearest kind of node that is too small for the pod even when new, if there is one."""

    def suggest(self, verdict: NodeVerdict, replicas: int) -> Iterator[Remedy]:
        """Yield remedies for this many replicas of the pod that the verdict is about."""
        yield self._wait_for_termination(verdict)
        by_group = (list(self._for_group(verdict, group, replicas)) for group in self._similar_nodes(verdict))
        yield from chain.from_iterable(islice(filter(None, by_group), _MAX_NODE_GROUPS))
        for template in feature_templates(self._snapshot, verdict.pod):
            if step := self._add_nodes(template, replicas):
                yield [step]

    def _similar_nodes(self, verdict: NodeVerdict) -> Iterable[list[int]]:
        """Return the positions of the nodes in groups that fail for the same reasons, and so need the same steps."""
        groups: dict[object, list[int]] = defaultdict(list)
        for position in verdict.ranking.order:
            node = verdict.result.node_table.nodes[position]
            if node.name in self._snapshot.nodes and _has_same_os(node, verdict.pod):
                groups[verdict.ranking.group_keys[position], node.pool, _is_healthy(node)].append(position)
        return groups.values()

    def _for_group(self, verdict: NodeVerdict, positions: Sequence[int], replicas: int) -> Iterator[Remedy]:
        """Yield a remedy to get onto these nodes as they are, and one to get onto new nodes like them."""
        nodes = [self._snapshot.nodes[verdict.result.node_table.nodes[position].name] for position in positions]
        nearest = nodes[0]
        failures = verdict.ranking.failures_on(positions[0])
        if _is_healthy(nearest) and (steps := self._steps_for_all(failures, nodes)):
            yield steps

        on_new_node = [failure for failure in failures if not failure.avoided_by_new_node(positions[0])]
        if len(on_new_node) == len(failures) or _is_control_plane(nearest) or self._is_zone_down(nearest):
            return
        steps = self._steps_for_all(on_new_node, nodes)
        if steps is not None and (add_nodes := self._add_nodes(template_like(self._snapshot, nearest), replicas)):
            yield [*steps, add_nodes]

    def _add_nodes(self, template: NodeTemplate, replicas: int) -> AddNodes | None:
        """Return the step with an estimate of the nodes needed, or None if such a node is too small for the pod."""
        new_nodes = make_nodes(self._snapshot, [template], 1)
        node_bound = [*template.static_pods, *daemonset_pods_for(self._evaluation, new_nodes)]
        room = subtract(template.node.allocatable, total(pod.requests for pod in node_bound))
        pods_by_resource = {resource: room.get(resource, 0) // amount for resource, amount in self._requests.items()}
        scarcest = min(pods_by_resource, key=pods_by_resource.__getitem__)
        if pods_by_resource[scarcest]:
            return AddNodes(template, math.ceil(replicas / pods_by_resource[scarcest]))
        if not self.why_no_new_node and scarcest in room:
            self.why_no_new_node = (
                f"Another node like {template.node.name} would be too small: after its DaemonSets and static pods "
                f"it has {format_amount(scarcest, room[scarcest])} {short_resource_name(scarcest)}, "
                f"and a pod needs {format_amount(scarcest, self._requests[scarcest])}."
            )
        return None

    def _steps_for_all(self, failures: Iterable[FilterFailure], nodes: Sequence[Node]) -> Remedy | None:
        """Return steps that remove all the failures, or None if one of them has no safe remedy."""
        steps: list[FixStep] = []
        for failure in failures:
            remedy = self._steps_for(failure, nodes)
            if remedy is None:
                return None
            steps += remedy
        return steps

    def _steps_for(self, failure: FilterFailure, nodes: Sequence[Node]) -> Remedy | None:
        match failure:
            case NodeCordoned():
                return [Uncordon(tuple(nodes))]
            case UntoleratedTaint(taint=taint) if not (taint.is_unsafe_to_tolerate or taint.marks_platform):
                return [Tolerate(taint)]
            case NodeSelectorMismatch(key=key, value=value) if key not in _PLATFORM_LABELS:
                return [DropSelector(key, value)]
            case NodeAffinityMismatch(terms=terms):
                keys = {requirement.key for requirement in unmet_requirements(terms, nodes[0])}
                if keys and keys.isdisjoint(_PLATFORM_LABELS):
                    return [RelaxNodeAffinity(key) for key in sorted(keys)]
            case InsufficientResource(resource=resource):
                node_has_some = nodes[0].allocatable.get(resource) or resource in RECLAIMED_RESOURCES
                if node_has_some and (cut := self._deepest_cut(resource)):
                    return [cut]
            case MaxSkewExceeded(constraint=constraint) | MissingTopologyLabel(constraint=constraint):
                return [RelaxTopologySpread(constraint.topology_key)]
            case AntiAffinityViolated(term=term):
                return [RelaxPodAffinity("pod_anti_affinity", term.topology_key)]
            case PodAffinityUnmet():
                return [RelaxPodAffinity("pod_affinity", failure.topology_key)]
            case ExistingPodsAntiAffinity():
                return []  # If those pods are its own old replicas, a rollout removes them. The proof will show.
        return None

    def _wait_for_termination(self, verdict: NodeVerdict) -> Remedy:
        """Return the step that waits for terminating pods, on the nearest nodes where only pods are in the way."""
        terminating = self._evaluation.memoize(_terminating_pods)
        if not terminating:
            return []
        node_table = verdict.result.node_table
        could_fit = node_table.all
        for failure in verdict.result.failures:
            could_fit = could_fit & ~(failure.nodes & failure.unresolvable)
        ranks = {
            node_table.nodes[position].name: rank
            for rank, position in enumerate(verdict.ranking.order)
            if could_fit[position]
        }
        ranks[verdict.pod.nominated_node] = -1
        pods = sorted((pod for pod in terminating if pod.node in ranks), key=lambda pod: ranks[pod.node])
        return [WaitForTermination(tuple(pods[:_MAX_TERMINATING_PODS]))] if pods else []

    def _is_zone_down(self, node: Node) -> bool:
        if not node.zone or not node.not_ready:
            return False
        return all(other.not_ready for other in self._snapshot.nodes.values() if other.zone == node.zone)


def _terminating_pods(evaluation: Evaluation) -> list[Pod]:
    oldest = evaluation.now - _STUCK_TERMINATING
    return [pod for pod in evaluation.snapshot.by_node if pod.deleted and pod.node and pod.deleted > oldest]


def _has_same_os(node: Node, pod: Pod) -> bool:
    # A pod or node that names no operating system is taken to be for Linux.
    return node.labels.get(_OS_LABEL, "linux") == pod.spec.node_selector.get(_OS_LABEL, "linux")


def _is_healthy(node: Node) -> bool:
    return not (node.leaving or node.not_ready or node.pressures)


def _is_control_plane(node: Node) -> bool:
    return any(taint.is_unsafe_to_tolerate and not taint.is_transient for taint in node.taints)
