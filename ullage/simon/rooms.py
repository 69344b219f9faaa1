"""What is left on a node: its CPU and each device. Nodes in equal states share one row of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU
from ullage.scheduling.columns import Column, bounded
from ullage.simon.task import COUNT, MEMORY, MODEL, WHOLE, Ask

MEBIBYTE = 2**20 * UNIT
CARD_MEBIBYTES = {
    "P4": 7611,
    "2080": 11019,
    "1080": 11178,
    "M40": 11448,
    "T4": 15109,
    "V100M16": 16160,
    "P100": 16280,
    "A10": 22731,
    "3090": 24268,
    "V100M32": 32510,
    "A100": 81251,
    "G1": 1000,
    "G2": 20000,
    "G3": 30000,
}
_FIXED = 5
"""The table's columns before the devices."""


class Room(NamedTuple):
    cpu: int
    capacity: int
    model: int
    """Its place in `Rooms.models`."""
    device_memory: int
    free: tuple[int, ...]

    def changed(self, cpu: int, devices: Sequence[int], milli: int) -> "Room":
        free = list(self.free)
        for device in devices:
            free[device] += milli
        return Room(self.cpu + cpu, self.capacity, self.model, self.device_memory, tuple(free))

    def share(self, ask: Ask) -> int:
        """The thousandths that it would take of each device here."""
        return max(1, ask.memory * WHOLE // max(1, self.device_memory)) if ask.memory else ask.milli


class Batch(NamedTuple):
    """Rooms as columns. A node with fewer devices than others has the rest full."""

    cpu: Column
    capacity: Column
    model: Column
    device_memory: Column
    devices: Column
    free: Column

    def shares(self, ask: Ask) -> Column:
        if not ask.memory:
            return np.full(len(self.cpu), ask.milli)
        shares: Column = bounded(ask.memory) // UNIT * WHOLE // np.maximum(1, self.device_memory // UNIT)
        return np.maximum(1, shares)


class Rooms:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.models = sorted({node.labels.get(MODEL, "") for node in nodes}) or [""]
        self.width = max([1, *map(device_count, nodes)])
        self.all: list[Room] = []
        self._numbers: dict[Room, int] = {}
        self._table = np.zeros((64, _FIXED + self.width), dtype=np.int64)

    def empty(self, node: Node) -> Room:
        cpu, model = bounded(node.allocatable.get(CPU, 0)), self.models.index(node.labels.get(MODEL, ""))
        return Room(cpu, cpu, model, device_memory(node), (WHOLE,) * device_count(node))

    def number(self, room: Room) -> int:
        if (number := self._numbers.get(room)) is None:
            number = self._numbers[room] = len(self.all)
            self.all.append(room)
            if number == len(self._table):
                self._table = np.concatenate([self._table, np.zeros_like(self._table)])
            self._table[number, : _FIXED + len(room.free)] = (*room[:-1], len(room.free), *room.free)
        return number

    def batch(self, numbers: Column | Sequence[int]) -> Batch:
        rows = self._table[numbers]
        return Batch(rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3], rows[:, 4], rows[:, _FIXED:])


def device_count(node: Node) -> int:
    return max(0, node.allocatable.get(COUNT, 0) // UNIT)


def device_memory(node: Node) -> int:
    stated = node.allocatable.get(MEMORY, 0) // max(1, device_count(node))
    return bounded(stated) or CARD_MEBIBYTES.get(node.labels.get(MODEL, ""), 0) * MEBIBYTE
