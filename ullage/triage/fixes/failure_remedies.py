"""Suggests the steps that would remove one filter's failure on a group of similar nodes."""

from collections.abc import Callable, Iterator, Sequence

from ullage.framework.node_verdict import NodeVerdict
from ullage.framework.steps import Remedy
from ullage.model.node import Node
from ullage.model.resources import RECLAIMED_RESOURCES, is_device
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
from ullage.triage.fixes.cluster_steps import Uncordon
from ullage.triage.fixes.lower_request import LowerRequest
from ullage.triage.fixes.pod_steps import (
    DropSelector,
    HonorTaintsInSpread,
    RelaxNodeAffinity,
    RelaxPodAffinity,
    RelaxTopologySpread,
    Tolerate,
)
from ullage.triage.fixes.resource_steps import RenameResource
from ullage.triage.fixes.target import TargetWorkload

DeepestCut = Callable[[str], LowerRequest | None]
"""Returns the step that lowers the request of a resource as far as is safe, if it can be lowered."""

_PLATFORM_LABELS = ("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch")
"""A pod's images need the platform that it selects, so a fix never drops these."""


class FailureRemedies:
    """Knows the remedies for the failures of kube-scheduler's own filters. A feature's failure brings its own."""

    def __init__(self, target: TargetWorkload, deepest_cut: DeepestCut) -> None:
        self._target = target
        self._deepest_cut = deepest_cut

    def suggest(self, verdict: NodeVerdict, failure: FilterFailure, nodes: Sequence[Node]) -> Iterator[Remedy]:
        """Yield each safe way to remove the failure on these nodes, which fail alike and come nearest first."""
        yield from failure.remedies(verdict.pod, nodes)
        match failure:
            case NodeCordoned():
                yield [Uncordon(tuple(nodes))]
            case UntoleratedTaint(taint=taint) if not (taint.is_unsafe_to_tolerate or taint.marks_platform):
                yield [Tolerate(taint)]
            case NodeSelectorMismatch(key=key, value=value) if key not in _PLATFORM_LABELS:
                yield [DropSelector(key, value)]
            case NodeAffinityMismatch(terms=terms):
                keys = {requirement.key for requirement in unmet_requirements(terms, nodes[0])}
                if keys and keys.isdisjoint(_PLATFORM_LABELS):
                    yield [RelaxNodeAffinity(key) for key in sorted(keys)]
            case InsufficientResource():
                yield from self._for_shortage(failure, nodes[0])
            case MaxSkewExceeded(constraint=constraint):
                if constraint.node_taints_policy != "Honor" and failure.emptiest.closed_by_taints:
                    yield [HonorTaintsInSpread(constraint.topology_key)]
                yield [RelaxTopologySpread(constraint.topology_key)]
            case MissingTopologyLabel(constraint=constraint):
                yield [RelaxTopologySpread(constraint.topology_key)]
            case AntiAffinityViolated(term=term):
                yield [RelaxPodAffinity("pod_anti_affinity", term.topology_key)]
            case PodAffinityUnmet():
                yield [RelaxPodAffinity("pod_affinity", failure.topology_key)]
            case ExistingPodsAntiAffinity():
                yield []  # If those pods are its own old replicas, a rollout removes them. The proof will show.

    def _for_shortage(self, failure: InsufficientResource, node: Node) -> Iterator[Remedy]:
        resource = failure.resource
        node_has_some = node.allocatable.get(resource) or resource in RECLAIMED_RESOURCES
        if node_has_some and (cut := self._deepest_cut(resource)):
            yield [cut]
        if not is_device(resource):
            return
        pod = self._target.example_pod
        added_by_admission = set(pod.spec.tolerations) - set(self._target.template.tolerations)
        injected = frozenset(toleration for toleration in added_by_admission if toleration.key == resource)
        for sibling in failure.free_siblings(failure.node_table.positions[node.name]):
            # Another vendor's device needs another image, so that is only named in the explanation.
            if _vendor(sibling) == _vendor(resource) and sibling not in pod.requests:
                yield [RenameResource(resource, sibling, injected)]


def _vendor(resource: str) -> str:
    vendor, _, _ = resource.partition("/")
    return vendor
