"""What a filter has to say."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ullage.model.record import Record
from ullage.scheduling.columns import Mask


class FilterFailure(Record, frozen=True, eq=False):
    """One reason why some nodes can't take a pod. Each rule has its own kinds, which carry the figures."""

    nodes: Mask

    report_group: ClassVar[str] = ""
    """The scheduler reports only a node's first objection, and those that share this with it."""

    @property
    def reason(self) -> str:
        """In kube-scheduler's words."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        """In ours: what these nodes have in common, to follow their number."""
        raise NotImplementedError

    def describe(self, node: int) -> str:
        """The same for one node, with its figures."""
        return self.label

    @property
    def distance(self) -> float | NDArray[np.float64]:
        """How far it puts a node from fitting. Being short of some of a request is below 1."""
        return 1.0

    @property
    def unresolvable(self) -> Mask | bool:
        """Where it would stand even if pods were evicted."""
        return True
