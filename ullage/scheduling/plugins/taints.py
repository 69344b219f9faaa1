"""NodeUnschedulable and TaintToleration."""

from collections.abc import Iterator

import numpy as np

from ullage.model.placement import CORDON_TAINT, Taint
from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.state import ClusterState


class NodeCordoned(FilterFailure, frozen=True):
    reason = "node(s) were unschedulable"
    label = "cordoned"


class UntoleratedTaint(FilterFailure, frozen=True):
    taint: Taint

    reason = "node(s) had untolerated taint(s)"

    @property
    def label(self) -> str:
        if not self.taint.is_unsafe_to_tolerate:
            return f"tainted {self.taint.key}"
        return "leaving" if self.taint.marks_removal else "unhealthy" if self.taint.is_transient else "control plane"

    def describe(self, node: int) -> str:
        return f"taint {self.taint} is not tolerated"

    @property
    def distance(self) -> float:
        return 0.0 if self.taint == CORDON_TAINT else 4.0 if self.taint.is_unsafe_to_tolerate else 2.0


def cordon(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    if not pod.spec.tolerates(CORDON_TAINT):
        yield NodeCordoned(state.node_table.cordoned)


def taints(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    for taint, nodes in state.node_table.taints.items():
        if taint.blocks_scheduling and not pod.spec.tolerates(taint):
            # On a cordoned node the cordon's own taint would say the same thing twice.
            yield UntoleratedTaint(nodes & ~state.node_table.cordoned if taint == CORDON_TAINT else nodes, taint)


def score(state: ClusterState, pod: Pod, feasible: Column) -> Column | None:
    shunned = [
        nodes[feasible]
        for taint, nodes in state.node_table.taints.items()
        if taint.effect == "PreferNoSchedule" and not pod.spec.tolerates(taint)
    ]
    if not shunned:
        return None
    counts: Column = np.sum(shunned, axis=0)
    return 100 - 100 * counts // max(1, int(counts.max()))
