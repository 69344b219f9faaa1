"""The pods that the DaemonSet controller would make."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from ullage.model.placement import NodeAffinity, NodeTerm, NodeTerms, Toleration
from ullage.model.pod import Pod
from ullage.model.selector import Requirement
from ullage.scheduling.attempt import unopposed
from ullage.scheduling.columns import positions
from ullage.scheduling.rules import selection, taints
from ullage.scheduling.state import State

_ALWAYS_TOLERATED = tuple(
    Toleration(f"node.kubernetes.io/{trouble}", "Exists", effect=effect)
    for effect, troubles in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for trouble in troubles
)


def daemon_pods(state: State, template: Pod, among: Container[str] | None = None) -> Iterator[tuple[str, Pod]]:
    """For each node that the template allows: its name, and a pod that is tied to it."""
    pod = replace(template, spec=replace(template.spec, tolerations=template.spec.tolerations + _ALWAYS_TOLERATED))
    for at in positions(unopposed(state.fleet, [*taints.taints(state, pod), *selection.affinity(state, pod)])):
        if among is not None and state.fleet.nodes[at].name not in among:
            continue
        name = state.fleet.nodes[at].name
        pin = NodeAffinity(NodeTerms((NodeTerm(match_fields=(Requirement("metadata.name", "In", (name,)),)),)))
        yield name, replace(pod, spec=replace(pod.spec, affinity=replace(pod.spec.affinity, node_affinity=pin)))
