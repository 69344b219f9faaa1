"""What an answer depends on that the cluster's objects don't say. It comes from flags and the settings file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ullage import compat
from ullage.model.control_plane import NO_CONTROL_PLANE_SETTINGS, ControlPlaneSettings
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import Amounts


class ThrottlerOverrides(Record, frozen=True):
    """kube-throttler's name and target scheduler as the user gave them. They override what Ullage finds."""

    name: str | None = None
    scheduler: str | None = None


NO_OVERRIDES = ThrottlerOverrides()


class Calculator(Protocol):
    """Works out what application-aware-quota (AAQ) charges for some pods, as one of its sidecars does."""

    @property
    def name(self) -> str: ...

    def __call__(self, pod: Pod, pods: Collection[Pod]) -> Amounts | None:
        """Return what to charge the pod, by quota key, or None if this calculator does not handle the pod.

        `pods` are the pods of its namespace. Any exception counts as an error, and the call is then tried again.
        """


@dataclass(frozen=True)
class Assumptions:
    """What the user has told Ullage about a cluster."""

    throttler: ThrottlerOverrides = NO_OVERRIDES
    calculators: Sequence[Calculator] = ()
    sidecars: int = 0
    """How many of the calculators stand for sidecars of the cluster's AAQ."""
    packing: Mapping[str, int] | None = None
    """Each resource's weight, if the scheduler scores nodes by MostAllocated."""
    schedulers: Sequence[str] = ()
    """The names of other schedulers that run kube-scheduler's default profile."""
    control_plane: ControlPlaneSettings = NO_CONTROL_PLANE_SETTINGS
    """The admission plugins and the schedulers' profiles, from the settings file."""


NO_ASSUMPTIONS = Assumptions()

# Names from the first release.
setattr(Assumptions, "quota_counter", compat.quota_counter)  # noqa: B010
