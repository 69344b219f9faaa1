"""The pods that the DaemonSet controller would create from a template."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from ullage.model.placement import NodeAffinity, NodeSelector, NodeSelectorTerm, Toleration
from ullage.model.pod import Pod
from ullage.model.selector import Requirement
from ullage.scheduling.columns import positions
from ullage.scheduling.cycle import feasible_nodes
from ullage.scheduling.plugins import node_affinity, taint_toleration
from ullage.scheduling.state import ClusterState

_AUTOMATIC_TOLERATIONS = (
    Toleration("node.kubernetes.io/not-ready", "Exists", effect="NoExecute"),
    Toleration("node.kubernetes.io/unreachable", "Exists", effect="NoExecute"),
    Toleration("node.kubernetes.io/disk-pressure", "Exists", effect="NoSchedule"),
    Toleration("node.kubernetes.io/memory-pressure", "Exists", effect="NoSchedule"),
    Toleration("node.kubernetes.io/pid-pressure", "Exists", effect="NoSchedule"),
    Toleration("node.kubernetes.io/unschedulable", "Exists", effect="NoSchedule"),
)
"""The controller adds these to every DaemonSet pod."""


def daemonset_pods(
    state: ClusterState, template: Pod, node_names: Container[str] | None = None
) -> Iterator[tuple[str, Pod]]:
    """Yield (node name, pod) for each node that the template's tolerations, node selector and node affinity allow.

    Each pod is pinned to its node by affinity, but is not bound, and may not fit. Pass `node_names` to look only at
    those nodes.
    """
    tolerations = template.spec.tolerations + _AUTOMATIC_TOLERATIONS
    pod = replace(template, spec=replace(template.spec, tolerations=tolerations))
    failures = [*taint_toleration.filter_nodes(state, pod), *node_affinity.filter_nodes(state, pod)]
    for position in positions(feasible_nodes(state.node_table, failures)):
        name = state.node_table.nodes[position].name
        if node_names is None or name in node_names:
            yield name, _pinned_to(pod, name)


def _pinned_to(pod: Pod, node_name: str) -> Pod:
    term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node_name,)),))
    affinity = replace(pod.spec.affinity, node_affinity=NodeAffinity(NodeSelector((term,))))
    return replace(pod, spec=replace(pod.spec, affinity=affinity))
