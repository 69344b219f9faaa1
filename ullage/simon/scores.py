"""The score plugins that look only at a node's room, for a batch of rooms at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ullage.scheduling.columns import Column, Mask
from ullage.simon.config import Dimensions, Norm
from ullage.simon.fragmentation import Floats, Fragmentation
from ullage.simon.rooms import Batch
from ullage.simon.task import WHOLE, Ask

LARGEST_CPU, LARGEST_GPU = 128_000, 8_000
"""The node that Simon's scores are scaled to."""
ANY_DEVICE, IDLE_DEVICES = -1, -2


class Scored(NamedTuple):
    scores: Column
    devices: Column | int = ANY_DEVICE
    """The one that earns the score."""


def packing(rooms: Batch, ask: Ask) -> Scored:
    if not ask.milli:
        return Scored(np.zeros_like(rooms.cpu))
    free, idle = rooms.free, (rooms.free == WHOLE).sum(axis=1)
    taken = np.sort(np.where(free >= rooms.shares(ask)[:, None], free, WHOLE + 1), axis=1)[:, : ask.count]
    opened = (taken == WHOLE).sum(axis=1)
    shared = np.where(opened, np.maximum(50 - opened, 33), np.maximum(100 - (taken // 10).sum(axis=1) // 10, 50))
    return Scored(np.where(idle == rooms.devices, np.maximum(33 - idle, idle), shared))


@dataclass(frozen=True)
class Descent:
    """FGD: the more a placement lowers the node's fragmentation, the better."""

    fragmentation: Fragmentation

    def __call__(self, rooms: Batch, ask: Ask) -> Scored:
        free, shares, size = rooms.free, rooms.shares(ask), len(rooms.cpu)
        if not (ask.cpu or ask.milli):
            return Scored(np.full(size, 100))
        fitting, sharing = free >= shares[:, None], ask.count == 1 and 0 < ask.milli < WHOLE
        if sharing:
            # Idle devices are all alike, so the first stands for the others.
            rows, devices = np.nonzero(fitting & ((free < WHOLE) | ((free == WHOLE).cumsum(axis=1) == 1)))
            after = free[rows]
            after[np.arange(len(rows)), devices] -= shares[rows]
        else:
            rows, after = np.arange(size), free - shares[:, None] * (fitting & (fitting.cumsum(axis=1) <= ask.count))
        both = self.fragmentation(
            np.concatenate([rooms.cpu, rooms.cpu[rows] - ask.cpu]),
            np.concatenate([free, after]),
            np.concatenate([rooms.model, rooms.model[rows]]),
        )
        gain = both[rows] - both[size:]
        scores = (1 / (1 + np.exp(-gain / 1000)) * 100).astype(np.int64)
        if not sharing:
            return Scored(scores)
        by_device = np.full(free.shape, -1)
        by_device[rows, devices] = scores
        return Scored(by_device.max(axis=1), by_device.argmax(axis=1))


@dataclass(frozen=True)
class DotProduct:
    """The less a node's room points the way of the pod's request, the better."""

    dimensions: Dimensions
    norm: Norm

    def __call__(self, rooms: Batch, ask: Ask) -> Scored:
        cpu, wanted = rooms.cpu[:, None], rooms.shares(ask)[:, None] * ask.count
        slots, offered = self._slots(rooms)
        candidates = offered & (cpu >= ask.cpu) & ((slots >= wanted) | (self.dimensions == "merge"))
        held: Column | Floats = cpu
        if self.dimensions == "divide":
            total = rooms.free.sum(axis=1)[:, None]
            held, candidates = cpu * slots / np.maximum(1, total), candidates & (total > 0)
        scales: dict[Norm, tuple[Column | int, Column | int]] = {
            "max": (LARGEST_CPU, LARGEST_GPU),
            "node": (rooms.capacity[:, None], rooms.devices[:, None] * WHOLE),
            "pod": (ask.cpu, wanted),
        }
        by_cpu, by_gpu = (np.where(scale, scale, np.inf) for scale in scales[self.norm])
        product = held / by_cpu * (ask.cpu / by_cpu) + slots / by_gpu * (wanted / by_gpu)
        product /= 1 + offered.sum(axis=1)[:, None] if self.dimensions == "extend" else 2
        marks = np.where(candidates, 1 - (np.tanh(product / 10) if self.norm == "pod" else product), -1)
        best, slot = marks.max(axis=1), marks.argmax(axis=1)
        devices = np.where(slot == slots.shape[1] - 1, IDLE_DEVICES, slot)
        unnamed = (best <= -1) | (self.dimensions == "merge")
        return Scored(np.where(best > -1, 100 * best, 0).astype(np.int64), np.where(unnamed, ANY_DEVICE, devices))

    def _slots(self, rooms: Batch) -> tuple[Column, Mask]:
        """The GPU room on offer: each device that is in use, and last all the idle ones as one."""
        free = rooms.free
        if self.dimensions == "merge":
            return free.sum(axis=1)[:, None], np.ones((len(free), 1), dtype=np.bool_)
        slots = np.column_stack([free, WHOLE * (free == WHOLE).sum(axis=1)])
        in_use = (free < WHOLE) & (np.arange(free.shape[1]) < rooms.devices[:, None])
        offered = np.column_stack([in_use, np.ones(len(free), dtype=np.bool_)])
        return slots, offered & (slots > 0) if self.dimensions == "extend" else offered
