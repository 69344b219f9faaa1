"""NodeUnschedulable and TaintToleration."""

from collections.abc import Iterator

import numpy as np

from ullage.model.placement import CORDON, Taint
from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.objection import Objection
from ullage.scheduling.state import State


class Cordoned(Objection, frozen=True):
    reason = "node(s) were unschedulable"
    label = "cordoned"


class Tainted(Objection, frozen=True):
    taint: Taint

    reason = "node(s) had untolerated taint(s)"

    @property
    def label(self) -> str:
        if not self.taint.protects:
            return f"tainted {self.taint.key}"
        return "leaving" if self.taint.marks_removal else "unhealthy" if self.taint.is_transient else "control plane"

    def describe(self, node: int) -> str:
        return f"taint {self.taint} is not tolerated"

    @property
    def distance(self) -> float:
        return 0.0 if self.taint == CORDON else 4.0 if self.taint.protects else 2.0


def cordon(state: State, pod: Pod) -> Iterator[Objection]:
    if not pod.spec.tolerates(CORDON):
        yield Cordoned(state.fleet.cordoned)


def taints(state: State, pod: Pod) -> Iterator[Objection]:
    for taint, nodes in state.fleet.taints.items():
        if taint.repels and not pod.spec.tolerates(taint):
            # On a cordoned node the cordon's own taint would say the same thing twice.
            yield Tainted(nodes & ~state.fleet.cordoned if taint == CORDON else nodes, taint)


def score(state: State, pod: Pod, feasible: Column) -> Column | None:
    shunned = [
        nodes[feasible]
        for taint, nodes in state.fleet.taints.items()
        if taint.effect == "PreferNoSchedule" and not pod.spec.tolerates(taint)
    ]
    if not shunned:
        return None
    counts: Column = np.sum(shunned, axis=0)
    return 100 - 100 * counts // max(1, int(counts.max()))
