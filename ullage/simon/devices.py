"""Open-Gpu-Share: each node's devices, and the engine's filter on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.wording import amount
from ullage.scheduling.attempt import unopposed
from ullage.scheduling.columns import Mask, bounded, column, mask, positions
from ullage.scheduling.objection import Objection
from ullage.scheduling.rules import selection
from ullage.scheduling.state import State
from ullage.simon.rooms import Room, device_count, empty_room
from ullage.simon.task import WHOLE, Ask


class OtherModel(Objection, frozen=True):
    ask: Ask

    beyond_preemption = False

    @property
    def reason(self) -> str:
        return f"node(s) had no {self.ask.models.replace('|', ' or ')}"


class NoDevice(Objection, frozen=True):
    ask: Ask

    beyond_preemption = False

    @property
    def reason(self) -> str:
        ask = self.ask
        if not ask.count:
            return "node(s) can't serve a share of no GPUs: gpu-count is missing"
        size = amount("memory", ask.memory) if ask.memory else f"{ask.milli}m"
        which = f"GPU {'-'.join(map(str, ask.devices))}" if ask.devices else f"{ask.count} GPU{'s' * (ask.count > 1)}"
        return f"node(s) lacked {which} with {size} free"


class Devices:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.rooms = [empty_room(node) for node in nodes]
        """Each node's, as it is now."""
        self.distinct: list[Room] = []
        """Every room that a node has had, so that nodes in equal states can share a score."""
        self._numbers: dict[Room, int] = {}
        self.numbers = column(map(self._number, self.rooms))
        """Each node's place in `distinct`."""
        self.cpu, self.idle = column(room.cpu for room in self.rooms), column(sum(room.free) for room in self.rooms)
        self.kinds = np.zeros_like(self.numbers)
        """A bit for each kind of GPU pod on the node: sharing ones, and those of each number of devices."""
        self._tenants: list[Counter[int]] = [Counter() for _ in nodes]
        self._ranked = WHOLE * (np.arange(max(map(device_count, nodes), default=0))[:, None] < self.idle // WHOLE)
        """What each node's emptiest device has free, what its second emptiest has, and so on."""
        self._memory_taken: Counter[tuple[int, int]] = Counter()
        """By node and device, since thousandths are too coarse to tell if memory fits exactly."""
        self._of_model = cache(lambda models: mask(Ask(0, models=models).accepts(room.model) for room in self.rooms))

    def objections(self, ask: Ask, state: State, pod: Pod) -> Iterator[Objection]:
        if ask.milli:
            if ask.models:
                yield OtherModel(~self._of_model(ask.models), ask)
            possible = 0 < ask.count <= len(self._ranked)
            yield NoDevice(self._lacking(ask, state, pod) if possible else state.fleet.all, ask)

    def fitting(self, node: int, ask: Ask) -> list[int]:
        room = self.rooms[node]
        share, allowed = room.share(ask), ask.devices or range(len(room.free))
        found = [at for at, free in enumerate(room.free) if free >= share and at in allowed]
        spare = room.device_memory - ask.memory
        return [at for at in found if self._memory_taken[node, at] <= spare] if ask.memory else found

    def move(self, node: int, ask: Ask, cpu: int, devices: Sequence[int], sign: int) -> None:
        """A pod comes, or with a negative sign goes."""
        room = self.rooms[node]
        room = self.rooms[node] = room.changed(-sign * cpu, devices, -sign * room.share(ask))
        self.numbers[node], self.cpu[node] = self._number(room), bounded(room.cpu)
        if devices:
            self._ranked[: len(room.free), node] = sorted(room.free, reverse=True)
            self.idle[node] = sum(room.free)
            tenants = self._tenants[node]
            tenants[kind_bit(ask)] += sign
            self.kinds[node] = sum([bit for bit, pods in tenants.items() if pods])
            for device in devices if ask.memory else ():
                self._memory_taken[node, device] += sign * ask.memory

    def _number(self, room: Room) -> int:
        if (number := self._numbers.setdefault(room, len(self.distinct))) == len(self.distinct):
            self.distinct.append(room)
        return number

    def _lacking(self, ask: Ask, state: State, pod: Pod) -> Mask:
        lacking: Mask = self._ranked[ask.count - 1] < (1 if ask.memory else ask.milli)
        if ask.memory or ask.devices:  # These go node by node, so only where the pod may run at all.
            for node in positions(~lacking & unopposed(state.fleet, selection.affinity(state, pod))):
                lacking[node] = len(self.fitting(node, ask)) < ask.count
        return lacking


def kind_bit(ask: Ask) -> int:
    return 1 if ask.is_sharing else 1 << min(ask.count, 62)
