"""The pods that the DaemonSet controller would make."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from ullage.model.placement import NodeAffinity, NodeSelector, NodeSelectorTerm, Toleration
from ullage.model.pod import Pod
from ullage.model.selector import Requirement
from ullage.scheduling.columns import positions
from ullage.scheduling.cycle import feasible_nodes
from ullage.scheduling.plugins import selection, taints
from ullage.scheduling.state import ClusterState

_ALWAYS_TOLERATED = tuple(
    Toleration(f"node.kubernetes.io/{trouble}", "Exists", effect=effect)
    for effect, troubles in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for trouble in troubles
)


def daemonset_pods(
    state: ClusterState, template: Pod, node_names: Container[str] | None = None
) -> Iterator[tuple[str, Pod]]:
    """For each node that the template allows: its name, and a pod that is tied to it."""
    pod = replace(template, spec=replace(template.spec, tolerations=template.spec.tolerations + _ALWAYS_TOLERATED))
    for at in positions(
        feasible_nodes(state.node_table, [*taints.taints(state, pod), *selection.affinity(state, pod)])
    ):
        if node_names is not None and state.node_table.nodes[at].name not in node_names:
            continue
        name = state.node_table.nodes[at].name
        pin = NodeAffinity(
            NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (name,)),)),))
        )
        yield name, replace(pod, spec=replace(pod.spec, affinity=replace(pod.spec.affinity, node_affinity=pin)))
