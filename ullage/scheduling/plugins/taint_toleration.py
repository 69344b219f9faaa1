"""The TaintToleration plugin: a pod must tolerate a node's taints, and avoids `PreferNoSchedule` taints if it can."""

from collections.abc import Iterator

import numpy as np

from ullage.model.placement import CORDON_TAINT, Taint
from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.filter_failure import Distance, FilterFailure
from ullage.scheduling.plugin import MAX_NODE_SCORE, SchedulerPlugin
from ullage.scheduling.state import ClusterState


class UntoleratedTaint(FilterFailure, frozen=True):
    """The nodes have a `NoSchedule` or `NoExecute` taint that the pod does not tolerate."""

    taint: Taint

    reason = "node(s) had untolerated taint(s)"

    @property
    def label(self) -> str:
        if self.taint.marks_removal:
            return "leaving"
        if self.taint.awaited_component:
            return "not set up"
        if self.taint.is_transient:
            return "unhealthy"
        if self.taint.marks_control_plane:
            return "control plane"
        return "on Fargate" if self.taint.marks_fargate else f"tainted {self.taint.key}"

    def describe(self, node: int) -> str:
        if self.taint.marks_fargate:
            return "Fargate makes one node for each pod that matches a Fargate profile"
        if component := self.taint.awaited_component:
            return f"taint {self.taint} stays until {component} has set the node up; if that lasts, read its log"
        return f"taint {self.taint} is not tolerated"

    @property
    def distance(self) -> float:
        if self.taint == CORDON_TAINT:
            return Distance.NONE  # The node has just been uncordoned, and the taint is about to be removed.
        return Distance.UNSAFE_TAINT if self.taint.is_unsafe_to_tolerate else Distance.TAINT

    def avoided_by_new_node(self, node: int) -> bool:
        return self.taint.is_transient


def filter_nodes(state: ClusterState, pod: Pod) -> Iterator[UntoleratedTaint]:
    for taint, nodes in state.node_table.taints.items():
        if not taint.blocks_scheduling or pod.spec.tolerates(taint):
            continue
        if taint == CORDON_TAINT:
            # NodeUnschedulable already reports the cordoned nodes, and this taint would only repeat that.
            nodes = nodes & ~state.node_table.cordoned
        yield UntoleratedTaint(nodes, taint)


def score_nodes(state: ClusterState, pod: Pod, nodes: Column) -> Column | None:
    """Score a node higher the fewer `PreferNoSchedule` taints it has that the pod does not tolerate."""
    untolerated = [
        tainted[nodes]
        for taint, tainted in state.node_table.taints.items()
        if taint.effect == "PreferNoSchedule" and not pod.spec.tolerates(taint)
    ]
    if not untolerated:
        return None
    counts: Column = np.sum(untolerated, axis=0)
    return MAX_NODE_SCORE - MAX_NODE_SCORE * counts // max(1, int(counts.max()))


PLUGIN = SchedulerPlugin(
    "TaintToleration",
    filter=filter_nodes,
    score=score_nodes,
    weight=3,
    reasons=(r"node\(s\) had untolerated taint.*",),
)
