"""Open-Gpu-Share: each node's devices, and the engine's filter on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.wording import format_amount
from ullage.scheduling.columns import Mask, clamp, column, mask, positions
from ullage.scheduling.cycle import feasible_nodes
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugins import node_affinity
from ullage.scheduling.state import ClusterState
from ullage.simon.node_state import GpuNodeState, device_count, empty_node_state
from ullage.simon.task import MILLI_PER_GPU, GpuRequest


class GpuModelMismatch(FilterFailure, frozen=True):
    ask: GpuRequest

    unresolvable = False

    @property
    def reason(self) -> str:
        return f"node(s) had no {self.ask.models.replace('|', ' or ')}"


class InsufficientGpu(FilterFailure, frozen=True):
    ask: GpuRequest

    unresolvable = False

    @property
    def reason(self) -> str:
        ask = self.ask
        if not ask.count:
            return "node(s) can't serve a share of no GPUs: gpu-count is missing"
        size = format_amount("memory", ask.memory) if ask.memory else f"{ask.milli}m"
        which = f"GPU {'-'.join(map(str, ask.devices))}" if ask.devices else f"{ask.count} GPU{'s' * (ask.count > 1)}"
        return f"node(s) lacked {which} with {size} free"


class ClusterGpus:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.node_states = [empty_node_state(node) for node in nodes]
        """Each node's, as it is now."""
        self.distinct: list[GpuNodeState] = []
        """Every room that a node has had, so that nodes in equal states can share a score."""
        self._numbers: dict[GpuNodeState, int] = {}
        self.numbers = column(map(self._number, self.node_states))
        """Each node's place in `distinct`."""
        self.cpu, self.idle = (
            column(room.cpu for room in self.node_states),
            column(sum(room.free) for room in self.node_states),
        )
        self.kinds = np.zeros_like(self.numbers)
        """A bit for each kind of GPU pod on the node: sharing ones, and those of each number of devices."""
        self._tenants: list[Counter[int]] = [Counter() for _ in nodes]
        self._ranked = MILLI_PER_GPU * (
            np.arange(max(map(device_count, nodes), default=0))[:, None] < self.idle // MILLI_PER_GPU
        )
        """What each node's emptiest device has free, what its second emptiest has, and so on."""
        self._memory_taken: Counter[tuple[int, int]] = Counter()
        """By node and device, since thousandths are too coarse to tell if memory fits exactly."""
        self._of_model = cache(
            lambda models: mask(GpuRequest(0, models=models).accepts(room.model) for room in self.node_states)
        )

    def objections(self, ask: GpuRequest, state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
        if ask.milli:
            if ask.models:
                yield GpuModelMismatch(~self._of_model(ask.models), ask)
            possible = 0 < ask.count <= len(self._ranked)
            yield InsufficientGpu(self._lacking(ask, state, pod) if possible else state.node_table.all, ask)

    def fitting(self, node: int, ask: GpuRequest) -> list[int]:
        room = self.node_states[node]
        share, allowed = room.share(ask), ask.devices or range(len(room.free))
        found = [at for at, free in enumerate(room.free) if free >= share and at in allowed]
        spare = room.device_memory - ask.memory
        return [at for at in found if self._memory_taken[node, at] <= spare] if ask.memory else found

    def move(self, node: int, ask: GpuRequest, cpu: int, devices: Sequence[int], sign: int) -> None:
        """A pod comes, or with a negative sign goes."""
        room = self.node_states[node]
        room = self.node_states[node] = room.changed(-sign * cpu, devices, -sign * room.share(ask))
        self.numbers[node], self.cpu[node] = self._number(room), clamp(room.cpu)
        if devices:
            self._ranked[: len(room.free), node] = sorted(room.free, reverse=True)
            self.idle[node] = sum(room.free)
            tenants = self._tenants[node]
            tenants[kind_bit(ask)] += sign
            self.kinds[node] = sum([bit for bit, pods in tenants.items() if pods])
            for device in devices if ask.memory else ():
                self._memory_taken[node, device] += sign * ask.memory

    def _number(self, room: GpuNodeState) -> int:
        if (number := self._numbers.setdefault(room, len(self.distinct))) == len(self.distinct):
            self.distinct.append(room)
        return number

    def _lacking(self, ask: GpuRequest, state: ClusterState, pod: Pod) -> Mask:
        lacking: Mask = self._ranked[ask.count - 1] < (1 if ask.memory else ask.milli)
        if ask.memory or ask.devices:  # These go node by node, so only where the pod may run at all.
            for node in positions(~lacking & feasible_nodes(state.node_table, node_affinity.filter_nodes(state, pod))):
                lacking[node] = len(self.fitting(node, ask)) < ask.count
        return lacking


def kind_bit(ask: GpuRequest) -> int:
    return 1 if ask.is_sharing else 1 << min(ask.count, 62)
