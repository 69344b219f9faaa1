from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ullage.quota.aaq.registry import Calculator
from ullage.quota.audit import QuotaCounter
from ullage.throttle.audit import NOTHING_GIVEN
from ullage.throttle.discovery import Given


@dataclass(frozen=True)
class Assumptions:
    """What evaluation needs and a cluster's objects don't tell."""

    throttler: Given = NOTHING_GIVEN
    calculators: Sequence[Calculator] = ()
    sidecars: int = 0
    """How many of the calculators stand for sidecars of the cluster's AAQ."""
    packing: Mapping[str, int] | None = None
    """Each resource's weight, where the scheduler scores by MostAllocated."""
    schedulers: Sequence[str] = ()
    """Others that run the default profile."""

    def quota_counter(self) -> QuotaCounter:
        return QuotaCounter(self.calculators, self.sidecars)


NO_ASSUMPTIONS = Assumptions()
