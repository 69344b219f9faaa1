"""Open-Gpu-Share: each node's devices, and the engine's filter on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.wording import amount
from ullage.scheduling.columns import Column, Mask, bounded, column, mask
from ullage.scheduling.objection import Objection
from ullage.scheduling.state import State
from ullage.simon.rooms import Room, Rooms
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
        self.rooms = rooms = Rooms(nodes)
        self.numbers: Column = column(rooms.number(rooms.empty(node)) for node in nodes)
        """Each node's room, as it is now."""
        start = rooms.batch(self.numbers)
        self.cpu: Column = start.cpu.copy()
        self.idle: Column = start.free.sum(axis=1)
        self.kinds: Column = np.zeros_like(self.numbers)
        """A bit for each kind of GPU pod on the node: sharing ones, and those of each number of devices."""
        self._tenants: list[Counter[int]] = [Counter() for _ in nodes]
        self._ranked = start.free.T.copy()
        """What each node's emptiest device has free, what its second emptiest has, and so on."""
        self._memory = start.device_memory[:, None] * (start.free > 0)
        """Kept apart, since thousandths of a device are too coarse to tell if memory fits exactly."""
        self._of_model = cache(lambda models: mask(Ask(0, models=models).accepts(m) for m in rooms.models)[start.model])

    def room(self, node: int) -> Room:
        return self.rooms.all[self.numbers.item(node)]

    def objections(self, ask: Ask, state: State, pod: Pod) -> Iterator[Objection]:
        if ask.milli:
            if ask.models:
                yield OtherModel(~self._of_model(ask.models), ask)
            yield NoDevice(self._lacking(ask) if 0 < ask.count <= self.rooms.width else state.fleet.all, ask)

    def fitting(self, node: int, ask: Ask) -> list[int]:
        room = self.room(node)
        share, allowed = room.share(ask), ask.devices or range(len(room.free))
        found = [at for at, free in enumerate(room.free) if free >= share and at in allowed]
        return [at for at in found if self._memory[node, at] >= ask.memory] if ask.memory else found

    def move(self, node: int, ask: Ask, cpu: int, devices: Sequence[int], sign: int) -> None:
        """A pod comes, or with a negative sign goes."""
        room = self.room(node)
        room = room.changed(-sign * bounded(cpu), devices, -sign * room.share(ask))
        self.numbers[node], self.cpu[node] = self.rooms.number(room), room.cpu
        if devices:
            self._ranked[: len(room.free), node] = sorted(room.free, reverse=True)
            self.idle[node] = sum(room.free)
            tenants = self._tenants[node]
            tenants[kind_bit(ask)] += sign
            self.kinds[node] = sum(bit for bit, pods in tenants.items() if pods)
            if ask.memory:
                self._memory[node, devices] -= sign * ask.memory

    def _lacking(self, ask: Ask) -> Mask:
        if not (ask.memory or ask.devices):
            lacking: Mask = self._ranked[ask.count - 1] < ask.milli
            return lacking
        rooms = self.rooms.batch(self.numbers)
        fits = (rooms.free >= rooms.shares(ask)[:, None]) & (self._memory >= bounded(ask.memory))
        allowed = [at for at in range(self.rooms.width) if at in ask.devices or not ask.devices]
        too_few: Mask = fits[:, allowed].sum(axis=1) < ask.count
        return too_few


def kind_bit(ask: Ask) -> int:
    return 1 if ask.count == 1 and ask.milli < WHOLE else 1 << min(ask.count, 62)
