"""The score plugins that look only at a node's room. Each gives a score, and the device that earns it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ullage.simon.config import DimensionMethod, NormMethod
from ullage.simon.fragmentation import Fragmentation
from ullage.simon.node_state import GpuNodeState
from ullage.simon.task import MILLI_PER_GPU, GpuRequest

LARGEST_CPU, LARGEST_GPU = 128_000, 8_000
"""The node that Simon's scores are scaled to."""
ANY_DEVICE = -1

ScoreAndDevice = tuple[int, int]


def packing_score(room: GpuNodeState, ask: GpuRequest) -> ScoreAndDevice:
    if not ask.milli:
        return 0, ANY_DEVICE
    if (idle := room.free.count(MILLI_PER_GPU)) == len(room.free):
        return max(33 - idle, idle), ANY_DEVICE
    share = room.share(ask)
    taken = sorted([free for free in room.free if free >= share])[: ask.count]
    if opened := taken.count(MILLI_PER_GPU):
        return max(50 - opened, 33), ANY_DEVICE
    return max(100 - sum([free // 10 for free in taken]) // 10, 50), ANY_DEVICE


@dataclass(frozen=True)
class FgdScore:
    """FGD: the more a placement lowers the node's fragmentation, the better."""

    fragmentation: Fragmentation

    def __call__(self, room: GpuNodeState, ask: GpuRequest) -> ScoreAndDevice:
        if not (ask.cpu or ask.milli):
            return 100, ANY_DEVICE
        share, before = room.share(ask), self.fragmentation(room.cpu, room.free, room.model)
        fitting = [at for at, free in enumerate(room.free) if free >= share]

        def score(devices: Sequence[int]) -> int:
            left = list(room.free)
            for device in devices:
                left[device] -= share
            gain = before - self.fragmentation(room.cpu - ask.cpu, left, room.model)
            return int(1 / (1 + math.exp(min(700, -gain / 1000))) * 100)

        if not ask.is_sharing:
            return score(fitting[: ask.count]), ANY_DEVICE
        # Of devices with the same left, the first stands for all.
        firsts = [at for at in fitting if room.free.index(room.free[at]) == at]
        return max([(score([at]), at) for at in firsts], key=lambda scored: scored[0])


@dataclass(frozen=True)
class DotProductScore:
    """The less a node's room points the way of the pod's request, the better."""

    dimensions: DimensionMethod
    norm: NormMethod

    def __call__(self, room: GpuNodeState, ask: GpuRequest) -> ScoreAndDevice:
        wanted, idle, slots = room.share(ask) * ask.count, sum(room.free), list(self._slots(room))
        scales = {"max": (LARGEST_CPU, LARGEST_GPU), "node": (room.cpu_capacity, MILLI_PER_GPU * len(room.free))}
        by_cpu, by_gpu = scales.get(self.norm, (ask.cpu, wanted))
        best, chosen = -1.0, ANY_DEVICE
        for free, device in slots if room.cpu >= ask.cpu and (idle or self.dimensions != "divide") else ():
            if free >= wanted:
                cpu = room.cpu * free / idle if self.dimensions == "divide" else room.cpu
                product = _scaled(cpu, ask.cpu, by_cpu) + _scaled(free, wanted, by_gpu)
                product /= 1 + len(slots) if self.dimensions == "extend" else 2
                if (mark := 1 - (math.tanh(product / 10) if self.norm == "pod" else product)) > best:
                    best, chosen = mark, device
        return int(100 * best) if best > -1 else 0, chosen

    def _slots(self, room: GpuNodeState) -> Iterator[tuple[int, int]]:
        """The GPU room on offer, and the device for each: those in use, and last all the idle ones as one."""
        if self.dimensions == "merge":
            yield sum(room.free), ANY_DEVICE
            return
        idle = room.free.count(MILLI_PER_GPU)
        slots = [(free, at) for at, free in enumerate(room.free) if free < MILLI_PER_GPU]
        slots.append((MILLI_PER_GPU * idle, room.free.index(MILLI_PER_GPU) if idle else ANY_DEVICE))
        yield from (slot for slot in slots if slot[0] or self.dimensions != "extend")


def _scaled(offered: float, wanted: float, scale: float) -> float:
    return offered / scale * (wanted / scale) if scale else 0
