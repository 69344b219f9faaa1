"""What is left on a node: its CPU and each device."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU
from ullage.simon.task import GPU_COUNT, GPU_MEMORY, GPU_MODEL, MILLI_PER_GPU, GpuRequest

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


class GpuNodeState(NamedTuple):
    cpu: int
    cpu_capacity: int
    model: str
    device_memory: int
    free: tuple[int, ...]

    def changed(self, cpu: int, devices: Sequence[int], milli: int) -> "GpuNodeState":
        free = list(self.free)
        for device in devices:
            free[device] += milli
        return GpuNodeState(self.cpu + cpu, self.cpu_capacity, self.model, self.device_memory, tuple(free))

    def share(self, ask: GpuRequest) -> int:
        return ask.share_of(self.device_memory)


def empty_node_state(node: Node) -> GpuNodeState:
    cpu = node.allocatable.get(CPU, 0)
    return GpuNodeState(
        cpu, cpu, node.labels.get(GPU_MODEL, ""), device_memory(node), (MILLI_PER_GPU,) * device_count(node)
    )


def device_count(node: Node) -> int:
    return max(0, node.allocatable.get(GPU_COUNT, 0) // UNIT)


def device_memory(node: Node) -> int:
    stated = node.allocatable.get(GPU_MEMORY, 0) // max(1, device_count(node))
    return stated or _CARD_MEBIBYTES.get(node.labels.get(GPU_MODEL, ""), 0) * MEBIBYTE
