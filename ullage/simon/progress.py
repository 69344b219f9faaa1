"""An immutable summary of a running simulation, which the console can draw from another thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.scheduling.columns import Floats
from ullage.simon.measures import LOAD_PERCENTAGES, ClusterAnalysis, PhaseSeries, analyse, phase_series
from ullage.simon.node_state import GpuNodeState
from ullage.simon.simulation import APPS, INIT_SCHEDULE, SimonSimulation, SimulationEvent

_MAX_CURVE_POINTS = 1000


class NodeWithState(NamedTuple):
    """A node of the simulation, and what is free on it."""

    node: Node
    state: GpuNodeState


class FailedPod(NamedTuple):
    """A pod that could not be scheduled, and the name of the phase in which that happened."""

    phase: str
    event: SimulationEvent

    @property
    def pod(self) -> Pod:
        return self.event.task.pod


@dataclass(frozen=True)
class RunProgress:
    """How far a simulation has come, and what its cluster looks like at that point."""

    phase: str
    """The name of the current phase. `done` and `planned` count its events."""
    done: int
    planned: int
    allocation: Sequence[float | None]
    """The allocated percentage of all GPUs, at each percent of arrived load. None for loads not yet reached."""
    fragmentation: Sequence[float | None]
    """The fragmented percentage of all GPUs, in the same form."""
    analysis: ClusterAnalysis
    nodes: Sequence[NodeWithState]
    """The nodes, in order of name."""
    failures: Sequence[FailedPod]


def run_progress(simulation: SimonSimulation) -> RunProgress:
    """Return the simulation's progress. Call this from the thread that runs the simulation."""
    current = simulation.phases[-1]
    series = _filling_series(simulation)
    nodes = map(NodeWithState, simulation.nodes, simulation.gpus.node_states)
    return RunProgress(
        phase=current.tag,
        done=len(current.events),
        planned=current.planned,
        allocation=_curve(series, series.used),
        fragmentation=_curve(series, series.fragments),
        analysis=analyse(simulation, current.tag),
        nodes=sorted(nodes, key=lambda entry: entry.node.name),
        failures=[FailedPod(phase.tag, event) for phase in simulation.phases for event in phase.failures],
    )


def _filling_series(simulation: SimonSimulation) -> PhaseSeries:
    """Return one series over the phases that fill the cluster: its own pods, and then the applications.

    Inflation and descheduling are left out, because they add no lasting load.
    """
    phases = [phase for phase in simulation.phases if phase.tag in (INIT_SCHEDULE, APPS)]
    events = [event for phase in phases for event in phase.events]
    return phase_series(replace(phases[0], events=events))


def _curve(series: PhaseSeries, amounts: Floats) -> list[float | None]:
    """Return the amounts as percentages of all GPUs, interpolated at each whole percent of arrived load."""
    loads = series.percent_of_capacity(series.arrived)
    length = min(_MAX_CURVE_POINTS, max(len(LOAD_PERCENTAGES), int(loads.max(initial=0)) + 1))
    if not len(loads):
        return [None] * length
    points = np.interp(np.arange(length), loads, series.percent_of_capacity(amounts)).tolist()
    last_load = loads[-1] + 0.5
    return [point if load <= last_load else None for load, point in enumerate(points)]
