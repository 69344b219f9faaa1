"""An attempt as a person wants to read it: the nearest nodes first, and every node accounted for."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ullage.scheduling.cycle import ScheduleResult
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugins.selection import NodeNameMismatch

FITS_LABEL = "with room"


class NodeRanking:
    def __init__(self, attempt: ScheduleResult) -> None:
        self.result = attempt
        # -1 marks a node that an objection doesn't concern.
        rows = [np.where(one.nodes, one.distance, -1) for one in attempt.failures]
        self._distances = np.array([np.full(len(attempt.node_table), -0.5), *rows])

    @cached_property
    def order(self) -> list[int]:
        """The best nodes, the others that fit, and then by how far they are from fitting."""
        distance = np.maximum(0, self._distances).sum(axis=0) + ~self.result.feasible
        distance[list(self.result.best)] = -1
        order: list[int] = np.argsort(distance, kind="stable").tolist()
        return order

    @cached_property
    def group_keys(self) -> list[bytes]:
        """Equal for nodes that have the same objections against them, and are equally too small."""
        sizes = np.digitize(self._distances.T, [0, 1]).astype(np.uint8)
        return [row.tobytes() for row in sizes]

    def failures_on(self, node: int) -> Sequence[FilterFailure]:
        """For a node that the pod isn't meant for, nothing more is worth saying."""
        found = [objection for objection in self.result.failures if objection.nodes[node]]
        return [objection for objection in found if isinstance(objection, NodeNameMismatch)] or found

    def reasons(self, node: int) -> list[str]:
        return [objection.describe(node) for objection in self.failures_on(node)]

    @cached_property
    def node_counts(self) -> list[tuple[str, int]]:
        """Each node once, under the objection that weighs most against it; the nearest first."""
        labels = [FITS_LABEL, *(objection.label for objection in self.result.failures)]
        weightiest = self._distances.argmax(axis=0)[self.order].tolist()
        return list(Counter(labels[at] for at in weightiest).items())
