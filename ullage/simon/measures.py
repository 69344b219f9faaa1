"""Allocation and fragmentation: after each event of a phase, and of the cluster as it stands."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY
from ullage.scheduling.columns import Floats
from ullage.simon.fragmentation import FRAGMENT_CLASSES
from ullage.simon.node_state import GpuNodeState
from ullage.simon.simulation import SimonSimulation, SimulationPhase
from ullage.simon.task import MILLI_PER_GPU

LOAD_PERCENTAGES = range(131)
"""The percentages of arrived load that the paper's curves have a point for."""
_NO_ROOM = GpuNodeState(0, 0, "", 0, ())
_CLASSES_AS_PRINTED = (*FRAGMENT_CLASSES[:2], "q3_satisfied", *FRAGMENT_CLASSES[2:])


@dataclass(frozen=True)
class PhaseSeries:
    """One entry for each event. Amounts are thousandths of a device."""

    capacity: int
    arrived: Floats
    used: Floats
    fragments: Floats
    q124: Floats
    used_nodes: Floats
    used_gpus: Floats

    def percent_of_idle(self, amounts: Floats) -> Floats:
        """In percent."""
        return 100 * amounts / np.maximum(1, self.capacity - self.used)

    def percent_of_capacity(self, amounts: Floats) -> Floats:
        return 100 * amounts / max(1, self.capacity)

    def by_load(self, percentages: Floats) -> list[float | None]:
        """Averaged over the events at each load, or else over those at its neighbours; rounded as in the paper."""
        if not self.capacity:
            return [None] * len(LOAD_PERCENTAGES)
        at = np.minimum(np.rint(self.percent_of_capacity(self.arrived)), len(LOAD_PERCENTAGES) + 1).astype(np.int64)
        sums, counts = (np.bincount(at, weights, len(LOAD_PERCENTAGES) + 2) for weights in (percentages.round(2), None))
        spans = (
            slice(load, load + 1) if counts[load] else slice(max(0, load - 1), load + 2) for load in LOAD_PERCENTAGES
        )
        return [round(float(sums[s].sum() / counts[s].sum()), 2) if counts[s].any() else None for s in spans]


@dataclass(frozen=True)
class ClusterAnalysis:
    tag: str
    allocation: Mapping[str, tuple[int, int]]
    """Taken and total: `cpu` in millicores, `memory` in bytes, `gpus` that are touched, and `gpu_milli`."""
    classes: Mapping[str, float]
    idle: int
    fragments: float
    is_measured: bool
    """Without typical pods, fragmentation reads zero and means nothing."""

    @property
    def allocated(self) -> float | None:
        """In percent of all GPUs, if there are any."""
        taken, total = self.allocation["gpu_milli"]
        return 100 * taken / total if total else None

    @property
    def fragmented(self) -> float | None:
        total = self.allocation["gpu_milli"][1]
        return 100 * self.fragments / total if total and self.is_measured else None


def phase_series(phase: SimulationPhase) -> PhaseSeries:
    @cache
    def figures(room: GpuNodeState) -> tuple[float, ...]:
        classes, used = phase.fragmentation.by_class(room), MILLI_PER_GPU * len(room.free) - sum(room.free)
        busy = used > 0 or room.cpu < room.cpu_capacity
        return used, sum(classes), sum(classes[:3]), busy, busy * len(room.free)

    def table(rooms: Iterable[GpuNodeState]) -> Floats:
        return np.array(list(map(figures, rooms)), dtype=np.float64).reshape(-1, 5)

    events = list(phase.events)
    before, after = (
        table(event.node_states[side] if event.node_states else _NO_ROOM for event in events) for side in (0, 1)
    )
    totals = table(phase.start).sum(axis=0) + (after - before).cumsum(axis=0)
    arrived = np.cumsum([0 if event.leaves else event.task.request.total for event in events], dtype=np.float64)
    return PhaseSeries(MILLI_PER_GPU * sum(len(room.free) for room in phase.start), arrived, *np.maximum(0, totals.T))


def analyse(simulation: SimonSimulation, tag: str) -> ClusterAnalysis:
    rooms, pods = simulation.gpus.node_states, [placed.pod for placed in simulation.placed.values()]
    sums = np.sum([[0.0] * len(FRAGMENT_CLASSES), *map(simulation.fragmentation.by_class, rooms)], axis=0)
    devices = [free for room in rooms for free in room.free]
    idle, count, fragments = sum(devices), len(devices), float(sums.sum())
    classes = dict(zip(FRAGMENT_CLASSES, sums.tolist(), strict=True))
    measured = bool(simulation.fragmentation.typical)
    classes["q3_satisfied"] = max(0.0, idle - fragments) if measured else 0.0

    def share(resource: str, unit: int) -> tuple[int, int]:
        taken = sum(pod.requests.get(resource, 0) for pod in pods)
        return taken // unit, sum(node.allocatable.get(resource, 0) for node in simulation.nodes) // unit

    allocation = {
        "cpu": share(CPU, 1),
        "memory": share(MEMORY, UNIT),
        "gpus": (count - devices.count(MILLI_PER_GPU), count),
        "gpu_milli": (count * MILLI_PER_GPU - idle, count * MILLI_PER_GPU),
    }
    return ClusterAnalysis(
        tag, allocation, {name: classes[name] for name in _CLASSES_AS_PRINTED}, idle, fragments, measured
    )


# Names from the first release.
Analysis = ClusterAnalysis
