"""What a run leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ullage import compat
from ullage.simon.measures import ClusterAnalysis, analyse
from ullage.simon.node_state import GpuNodeState
from ullage.simon.simulation import PlacedTask, SimonSimulation, SimulationEvent


@dataclass(frozen=True)
class PhaseSnapshot:
    """The cluster at the end of a phase, for the exports."""

    tag: str
    node_states: Sequence[GpuNodeState]
    placed: Sequence[PlacedTask]
    failures: Sequence[SimulationEvent]


@dataclass(frozen=True)
class ExperimentResult:
    simulation: SimonSimulation
    ceilings: Mapping[str, int]
    nodes_added: int
    notes: list[str]
    analyses: list[ClusterAnalysis] = field(default_factory=list)
    layouts: list[PhaseSnapshot] = field(default_factory=list)

    @property
    def unscheduled(self) -> list[SimulationEvent]:
        return [one for phase in self.simulation.phases if not phase.probing for one in phase.failures]

    @property
    def failure_message(self) -> str:
        """Empty on success."""
        if failed := len(self.unscheduled):
            return f"there are {failed} unscheduled pods"
        allocation = analyse(self.simulation, "").allocation if self.ceilings else {}
        for resource, ceiling in self.ceilings.items():
            if (rate := 100 * allocation[resource][0] // max(1, allocation[resource][1])) > ceiling:
                return f"the average occupancy rate({rate}%) of {resource} goes beyond the env setting({ceiling}%)"
        return ""


# Names from the first release.
Layout = PhaseSnapshot
Outcome = ExperimentResult
compat.keep_old_attributes(PhaseSnapshot, rooms="node_states")
compat.keep_old_attributes(ExperimentResult, complaint="failure_message")
