"""What a run leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ullage.simon.measures import Analysis, analyse
from ullage.simon.rooms import Room
from ullage.simon.simulation import Event, Placed, Simulation


@dataclass(frozen=True)
class Layout:
    """The cluster at the end of a phase, for the exports."""

    tag: str
    rooms: Sequence[Room]
    placed: Sequence[Placed]
    failures: Sequence[Event]


@dataclass(frozen=True)
class Outcome:
    simulation: Simulation
    ceilings: Mapping[str, int]
    nodes_added: int
    notes: list[str]
    analyses: list[Analysis] = field(default_factory=list)
    layouts: list[Layout] = field(default_factory=list)

    @property
    def unscheduled(self) -> list[Event]:
        return [one for phase in self.simulation.phases if not phase.probing for one in phase.failures]

    @property
    def complaint(self) -> str:
        """Empty on success."""
        if failed := len(self.unscheduled):
            return f"there are {failed} unscheduled pods"
        allocation = analyse(self.simulation, "").allocation if self.ceilings else {}
        for resource, ceiling in self.ceilings.items():
            if (rate := 100 * allocation[resource][0] // max(1, allocation[resource][1])) > ceiling:
                return f"the average occupancy rate({rate}%) of {resource} goes beyond the env setting({ceiling}%)"
        return ""
