"""The result of one Simon run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ullage import compat
from ullage.simon.measures import ClusterAnalysis, analyse
from ullage.simon.node_state import GpuNodeState
from ullage.simon.simulation import PlacedTask, SimonSimulation, SimulationEvent


@dataclass(frozen=True)
class PhaseSnapshot:
    """The simulated cluster at the end of a phase. The export files are written from it."""

    tag: str
    """The name of the phase."""
    node_states: Sequence[GpuNodeState]
    placed: Sequence[PlacedTask]
    failures: Sequence[SimulationEvent]


@dataclass(frozen=True)
class ExperimentResult:
    """A finished simulation, with the measurements that were taken between its phases."""

    simulation: SimonSimulation
    ceilings: Mapping[str, int]
    """The highest percentage of the cluster's `cpu` and `memory` that may be requested, for the run to succeed."""
    nodes_added: int
    notes: list[str]
    """Messages for the user about settings that had no effect, and similar things."""
    analyses: list[ClusterAnalysis] = field(default_factory=list)
    layouts: list[PhaseSnapshot] = field(default_factory=list)
    original_pods: int = 0
    """How many pods the cluster's files describe, before tuning and without those of DaemonSets."""
    new_workload_pods: int | None = None
    """How many pods the new workload has, if the config names one."""

    @property
    def unscheduled(self) -> list[SimulationEvent]:
        """The pods that could not be scheduled, apart from the temporary copies of the inflation phases."""
        return [event for phase in self.simulation.phases if not phase.probing for event in phase.failures]

    @property
    def failure_message(self) -> str:
        """Why the run did not succeed, in Simon's words. It is empty if every pod fits within the ceilings."""
        if unscheduled := self.unscheduled:
            return f"there are {len(unscheduled)} unscheduled pods"
        if not self.ceilings:
            return ""
        allocation = analyse(self.simulation, "").allocation
        for resource, ceiling in self.ceilings.items():
            allocated, total = allocation[resource]
            percent = 100 * allocated // max(1, total)
            if percent > ceiling:
                return f"the average occupancy rate({percent}%) of {resource} goes beyond the env setting({ceiling}%)"
        return ""


# Names from the first release.
Layout = PhaseSnapshot
Outcome = ExperimentResult
compat.keep_old_attributes(PhaseSnapshot, rooms="node_states")
compat.keep_old_attributes(ExperimentResult, complaint="failure_message")
