"""What is left on a node: its CPU and each device."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU
from ullage.simon.task import COUNT, MEMORY, MODEL, WHOLE, Ask

MEBIBYTE = 2**20 * UNIT
_CARD_MEBIBYTES = {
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


class Room(NamedTuple):
    cpu: int
    capacity: int
    model: str
    device_memory: int
    free: tuple[int, ...]

    def changed(self, cpu: int, devices: Sequence[int], milli: int) -> "Room":
        free = list(self.free)
        for device in devices:
            free[device] += milli
        return Room(self.cpu + cpu, self.capacity, self.model, self.device_memory, tuple(free))

    def share(self, ask: Ask) -> int:
        return ask.share_of(self.device_memory)


def empty_room(node: Node) -> Room:
    cpu = node.allocatable.get(CPU, 0)
    return Room(cpu, cpu, node.labels.get(MODEL, ""), device_memory(node), (WHOLE,) * device_count(node))


def device_count(node: Node) -> int:
    return max(0, node.allocatable.get(COUNT, 0) // UNIT)


def device_memory(node: Node) -> int:
    stated = node.allocatable.get(MEMORY, 0) // max(1, device_count(node))
    return stated or _CARD_MEBIBYTES.get(node.labels.get(MODEL, ""), 0) * MEBIBYTE
