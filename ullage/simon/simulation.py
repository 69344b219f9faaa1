"""Pods coming to and going from a simulated cluster, one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import NO_AFFINITY
from ullage.model.pod import Pod
from ullage.model.resources import CPU
from ullage.model.snapshot import Snapshot
from ullage.scheduling.attempt import Attempt, attempt, unopposed
from ullage.scheduling.state import State
from ullage.simon.devices import Devices
from ullage.simon.fragmentation import Fragmentation
from ullage.simon.go_random import GoRandom
from ullage.simon.plugins import Plugins, fullest
from ullage.simon.policy import Policy
from ullage.simon.queue import Arrival
from ullage.simon.rooms import Room
from ullage.simon.task import UNSCHEDULED, Ask, Task

_EVENTS_BETWEEN_REPORTS = 64


class Placed(NamedTuple):
    task: Task
    pod: Pod
    """Bound."""
    node: int
    devices: tuple[int, ...]


class Event(NamedTuple):
    task: Task
    placed: Placed | None
    reason: str = ""
    """Why it failed."""
    leaves: bool = False
    rooms: tuple[Room, ...] = ()
    """Its node's, before and after."""


@dataclass(frozen=True)
class Phase:
    tag: str
    planned: int
    start: Sequence[Room]
    fragmentation: Fragmentation
    probing: bool
    """Its pods are taken away again, and its failures don't count."""
    events: list[Event] = field(default_factory=list)

    @property
    def failures(self) -> list[Event]:
        return [event for event in self.events if event.reason]


Watcher = Callable[["Simulation"], None]
"""Called every few pods. It may raise an exception to end the run."""


class Simulation:
    def __init__(
        self,
        nodes: Sequence[Node],
        surroundings: Snapshot,
        policy: Policy,
        typical: Sequence[tuple[Ask, float]],
        chance: GoRandom,
        watcher: Watcher | None = None,
    ) -> None:
        """A tie goes to the first of `nodes`."""
        self.nodes, self.devices = nodes, Devices(nodes)
        self.phases: list[Phase] = []
        self.placed: dict[int, Placed] = {}
        """By the identity of the task, since names need not be unique."""
        self._state = State(surroundings, nodes)
        self._policy, self._random, self._watcher = policy, chance, watcher
        self._open = not any(node.cordoned or node.taints for node in nodes)
        """No node, and no pod on one, turns any pod away."""
        self.expect(typical)

    def expect(self, typical: Sequence[tuple[Ask, float]]) -> None:
        """The pods that fragmentation is measured against from now on."""
        self.fragmentation = Fragmentation(typical)
        self._plugins = Plugins(self._policy, self.devices, self.fragmentation, self._random)

    def play(self, tag: str, arrivals: Sequence[Arrival], *, probing: bool = False) -> Phase:
        """A pod that doesn't fit is dropped."""
        phase = Phase(tag, len(arrivals), list(self.devices.rooms), self.fragmentation, probing)
        self.phases.append(phase)
        for number, (task, leaves) in enumerate(arrivals):
            if self._watcher and not number % _EVENTS_BETWEEN_REPORTS:
                self._watcher(self)
            phase.events.append(self.remove(task) if leaves else self._create(task))
        return phase

    def remove(self, task: Task) -> Event:
        placed = self.placed.pop(id(task), None)
        return self._move(placed, -1) if placed else Event(task, None, leaves=True)

    def _create(self, task: Task) -> Event:
        pod, ask = task.pod, task.ask
        if task.is_marked:
            return Event(task, None, f"it is marked {UNSCHEDULED}")
        if pod.node:
            return self._settle(task)
        self._random.below(100)  # Simon's scheduler draws whether to record its metrics.
        tried = attempt(self._state, pod, self._plugins.profile(ask, self._open and _is_plain(pod)))
        if not len(tried.top):
            self._draw_for_preemption(tried)
            return Event(task, None, tried.message or "")
        node = tried.top.item(0)
        return self._bind(task, node, self._plugins.choose_devices(ask, node))

    def _settle(self, task: Task) -> Event:
        """One that names its node is there already, whether or not it fits."""
        ask, node = task.ask, self._state.fleet.positions.get(task.pod.node)
        if node is None:
            return Event(task, None, f"there is no node {task.pod.node}")
        wanted = ask.count if ask.milli else 0
        # If its devices are taken it still holds its CPU and memory.
        return self._bind(task, node, fullest(self.devices.fitting(node, ask), self.devices.rooms[node].free, wanted))

    def _bind(self, task: Task, node: int, devices: tuple[int, ...]) -> Event:
        placed = self.placed[id(task)] = Placed(task, replace(task.pod, node=self.nodes[node].name), node, devices)
        self._open = self._open and not task.pod.spec.affinity.pod_anti_affinity.required
        return self._move(placed, 1)

    def _move(self, placed: Placed, sign: int) -> Event:
        task, pod, node, devices = placed
        before = self.devices.rooms[node]
        (self._state.add if sign > 0 else self._state.remove)(pod)
        self.devices.move(node, task.ask, pod.requests.get(CPU, 0), devices, sign)
        return Event(task, placed, "", sign < 0, (before, self.devices.rooms[node]))

    def _draw_for_preemption(self, failed: Attempt) -> None:
        """Nothing is preempted here, but Simon's draw of where to start looking moves all later ones."""
        hopeful = unopposed(failed.fleet, (one for one in failed.objections if one.beyond_preemption is True))
        if nodes := int(np.count_nonzero(hopeful)):
            self._random.below(nodes)


def _is_plain(pod: Pod) -> bool:
    spec = pod.spec
    return spec.affinity is NO_AFFINITY and not (
        spec.node_selector or spec.spread or spec.volume_claims or spec.host_ports
    )
