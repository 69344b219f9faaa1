"""The CPU and GPU that are free on one node of a simulation."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU
from ullage.simon.task import GPU_COUNT, GPU_MEMORY, GPU_MODEL, MILLI_PER_GPU, GpuRequest

MEBIBYTE = 2**20 * UNIT
"""Memory is counted in thousandths of a byte."""
_MEBIBYTES_BY_MODEL = {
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
"""Simon's table of the memory of each GPU model. It is used for a node that does not state its GPU memory."""


class GpuNodeState(NamedTuple):
    """What is free on a node at one moment. It has no node name, so that nodes in equal states share their scores."""

    cpu: int
    """The free millicores."""
    cpu_capacity: int
    model: str
    """The model of the node's GPUs."""
    device_memory: int
    """The memory of each GPU."""
    free: tuple[int, ...]
    """The free thousandths of each GPU, by GPU index."""

    def plus(self, cpu: int, devices: Sequence[int], milli: int) -> "GpuNodeState":
        """Return the state with `cpu` more free, and `milli` more free on each of these GPUs. Both may be negative."""
        free = list(self.free)
        for device in devices:
            free[device] += milli
        return GpuNodeState(self.cpu + cpu, self.cpu_capacity, self.model, self.device_memory, tuple(free))

    def share(self, request: GpuRequest) -> int:
        """Return the thousandths that the request would take of one of this node's GPUs."""
        return request.share_of(self.device_memory)


def empty_node_state(node: Node) -> GpuNodeState:
    """Return the node's state with no pods on it."""
    cpu = node.allocatable.get(CPU, 0)
    free = (MILLI_PER_GPU,) * device_count(node)
    return GpuNodeState(cpu, cpu, node.labels.get(GPU_MODEL, ""), device_memory(node), free)


def device_count(node: Node) -> int:
    """Return the node's number of GPUs."""
    return max(0, node.allocatable.get(GPU_COUNT, 0) // UNIT)


def device_memory(node: Node) -> int:
    """Return the memory of one of the node's GPUs, or zero if the node does not state it and the model is unknown."""
    stated = node.allocatable.get(GPU_MEMORY, 0) // max(1, device_count(node))
    return stated or _MEBIBYTES_BY_MODEL.get(node.labels.get(GPU_MODEL, ""), 0) * MEBIBYTE
