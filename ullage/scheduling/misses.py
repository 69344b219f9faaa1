"""An attempt as a person wants to read it: the nearest nodes first, and every node accounted for."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ullage.scheduling.attempt import Attempt
from ullage.scheduling.objection import Objection
from ullage.scheduling.rules.selection import Elsewhere

FITS = "with room"


class Misses:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        # -1 marks a node that an objection doesn't concern.
        rows = [np.where(one.nodes, one.distance, -1) for one in attempt.objections]
        self._distances = np.array([np.full(len(attempt.fleet), -0.5), *rows])

    @cached_property
    def order(self) -> list[int]:
        """The best nodes, the others that fit, and then by how far they are from fitting."""
        distance = np.maximum(0, self._distances).sum(axis=0) + ~self.attempt.feasible
        distance[list(self.attempt.best)] = -1
        order: list[int] = np.argsort(distance, kind="stable").tolist()
        return order

    @cached_property
    def signatures(self) -> list[bytes]:
        """Equal for nodes that have the same objections against them, and are equally too small."""
        sizes = np.digitize(self._distances.T, [0, 1]).astype(np.uint8)
        return [row.tobytes() for row in sizes]

    def against(self, node: int) -> Sequence[Objection]:
        """For a node that the pod isn't meant for, nothing more is worth saying."""
        found = [objection for objection in self.attempt.objections if objection.nodes[node]]
        return [objection for objection in found if isinstance(objection, Elsewhere)] or found

    def reasons(self, node: int) -> list[str]:
        return [objection.describe(node) for objection in self.against(node)]

    @cached_property
    def account(self) -> list[tuple[str, int]]:
        """Each node once, under the objection that weighs most against it; the nearest first."""
        labels = [FITS, *(objection.label for objection in self.attempt.objections)]
        weightiest = self._distances.argmax(axis=0)[self.order].tolist()
        return list(Counter(labels[at] for at in weightiest).items())
