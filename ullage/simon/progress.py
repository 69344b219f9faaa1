"""A run as it stands, for another thread to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ullage.model.node import Node
from ullage.scheduling.columns import Floats
from ullage.simon.measures import LOAD_PERCENTAGES, ClusterAnalysis, analyse, phase_series
from ullage.simon.node_state import GpuNodeState
from ullage.simon.simulation import SimonSimulation, SimulationEvent

_MOST_LOAD = 1000


@dataclass(frozen=True)
class RunProgress:
    phase: str
    done: int
    planned: int
    allocation: Sequence[float | None]
    fragmentation: Sequence[float | None]
    """Both in percent of all GPUs, for each percent of arrived load."""
    analysis: ClusterAnalysis
    nodes: Sequence[tuple[Node, GpuNodeState]]
    """By name."""
    failures: Sequence[tuple[str, SimulationEvent]]
    """Each with its phase."""


def run_progress(simulation: SimonSimulation) -> RunProgress:
    latest, devices = simulation.phases[-1], simulation.gpus
    # The apps go on where the cluster's own pods left off; the other phases are asides.
    filling = [phase for phase in simulation.phases if phase.tag in ("InitSchedule", "Apps")]
    figures = phase_series(replace(filling[0], events=[event for phase in filling for event in phase.events]))
    loads = figures.percent_of_capacity(figures.arrived)
    steps = np.arange(min(_MOST_LOAD, max(len(LOAD_PERCENTAGES), int(loads.max(initial=0)) + 1)))

    def curve(amounts: Floats) -> list[float | None]:
        if not len(loads):
            return [None] * len(steps)
        points = np.interp(steps, loads, figures.percent_of_capacity(amounts)).tolist()
        return [point if step <= loads[-1] + 0.5 else None for step, point in enumerate(points)]

    return RunProgress(
        latest.tag,
        len(latest.events),
        latest.planned,
        curve(figures.used),
        curve(figures.fragments),
        analyse(simulation, latest.tag),
        sorted(zip(simulation.nodes, devices.node_states, strict=True), key=lambda pair: pair[0].name),
        [(phase.tag, event) for phase in simulation.phases for event in phase.failures],
    )
