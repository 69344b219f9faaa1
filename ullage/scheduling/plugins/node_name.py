"""The NodeName plugin: a pod that names its node can run only there.

The filter also covers a pod whose node affinity names its nodes, as a DaemonSet pod's does. kube-scheduler excludes
all other nodes for such a pod before it runs any filter, so this must be the first filter in a profile.
"""

from collections.abc import Iterator

from ullage.model.pod import Pod
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins.node_affinity import pinned_nodes
from ullage.scheduling.state import ClusterState


class NodeNameMismatch(FilterFailure, frozen=True):
    """The pod is pinned to other nodes by name."""

    names: tuple[str, ...]
    by_affinity: bool
    """True if the names come from the pod's node affinity, and false if from `spec.nodeName`."""

    label = "not named by the pod"
    distance = Distance.OTHER_NODE_NAMED

    @property
    def reason(self) -> str:
        if self.by_affinity:
            return "node(s) didn't satisfy plugin(s) [NodeAffinity]"
        return "node(s) didn't match the requested node name"

    def describe(self, node: int) -> str:
        return f"the pod is pinned to {', '.join(self.names)}"


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    names = {pod.node} if pod.node else pinned_nodes(pod)
    if names:
        yield NodeNameMismatch(~state.node_table.with_names(names), tuple(sorted(names)), by_affinity=not pod.node)


PLUGIN = SchedulerPlugin(
    "NodeName",
    filter=filter_nodes,
    reasons=(
        r"node\(s\) didn't match the requested .*",
        r"node\(s\) didn't satisfy plugin\(s\) \[NodeAffinity\].*",
    ),
)
