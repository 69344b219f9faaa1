"""The NodeUnschedulable plugin: a cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Iterator

from ullage.model.placement import CORDON_TAINT
from ullage.model.pod import Pod
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.state import ClusterState


class NodeCordoned(FilterFailure, frozen=True):
    """The nodes have `spec.unschedulable` set."""

    reason = "node(s) were unschedulable"
    label = "cordoned"

    def avoided_by_new_node(self, node: int) -> bool:
        return True


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if not pod.spec.tolerates(CORDON_TAINT):
        yield NodeCordoned(state.node_table.cordoned)


PLUGIN = SchedulerPlugin("NodeUnschedulable", filter=filter_nodes, reasons=(r"node\(s\) were unschedulable.*",))
