"""One change among those that make up a fix."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Self

from ullage.model.pod import PodSpec
from ullage.model.record import Record
from ullage.triage.fixes.kubectl import CommandLine
from ullage.triage.fixes.target import TargetWorkload
from ullage.triage.trial import Trial


class FixStep(Record, frozen=True):
    @property
    def identity(self) -> Hashable:
        """A fix has one step for each."""
        return type(self)

    @property
    def summary(self) -> str:
        raise NotImplementedError

    @property
    def cost(self) -> float:
        """How invasive it is. Waiting is 0; changing where a workload may run is about 5."""
        raise NotImplementedError

    @property
    def cautions(self) -> Iterable[str]:
        return ()

    def merged_with(self, earlier: Self) -> Self:
        """What to do instead of `earlier`, which was not enough."""
        return self

    def smaller_steps(self) -> Sequence[Self]:
        """Smaller doses, the smallest first."""
        return ()


class PodSpecStep(FixStep, frozen=True):
    """To the workload's pods. Its command follows from how the template differs afterwards."""

    def edited(self, spec: PodSpec) -> PodSpec:
        raise NotImplementedError


class ClusterStep(FixStep, frozen=True):
    """To the cluster around them, or to their rollout."""

    def apply(self, trial: Trial) -> None:
        """To the trial's copy of it."""

    def retarget(self, target: TargetWorkload) -> TargetWorkload:
        """The workload afterwards."""
        return target

    @property
    def commands(self) -> Sequence[CommandLine]:
        """What follows `kubectl`."""
        return ()


def manager_cautions(managers: Sequence[str], what: str) -> list[str]:
    tools = " and ".join(managers)
    return [f"{tools} will undo this on {what}, unless you also change it at its source."] if tools else []
