"""Pods coming to and going from a simulated cluster, one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ullage import compat
from ullage.model.node import Node
from ullage.model.placement import NO_AFFINITY
from ullage.model.pod import Pod
from ullage.model.resources import CPU
from ullage.model.snapshot import Snapshot
from ullage.scheduling.cycle import ScheduleResult, feasible_nodes, schedule_pod
from ullage.scheduling.state import ClusterState
from ullage.simon.fragmentation import Fragmentation
from ullage.simon.go_random import GoRandom
from ullage.simon.gpu_share import ClusterGpus
from ullage.simon.node_state import GpuNodeState
from ullage.simon.plugins import PolicyPlugins, fullest_devices
from ullage.simon.policy import SimonPolicy
from ullage.simon.queue import QueueEntry
from ullage.simon.task import UNSCHEDULED_ANNOTATION, GpuRequest, SimonTask

_EVENTS_BETWEEN_REPORTS = 64


class PlacedTask(NamedTuple):
    task: SimonTask
    pod: Pod
    """Bound."""
    node: int
    devices: tuple[int, ...]


class SimulationEvent(NamedTuple):
    task: SimonTask
    placed: PlacedTask | None
    reason: str = ""
    """Why it failed."""
    leaves: bool = False
    node_states: tuple[GpuNodeState, ...] = ()
    """Its node's, before and after."""


@dataclass(frozen=True)
class SimulationPhase:
    tag: str
    planned: int
    start: Sequence[GpuNodeState]
    fragmentation: Fragmentation
    probing: bool
    """Its pods are taken away again, and its failures don't count."""
    events: list[SimulationEvent] = field(default_factory=list)

    @property
    def failures(self) -> list[SimulationEvent]:
        return [event for event in self.events if event.reason]


SimulationCallback = Callable[["SimonSimulation"], None]
"""Called every few pods. It may raise an exception to end the run."""


class SimonSimulation:
    def __init__(
        self,
        nodes: Sequence[Node],
        surroundings: Snapshot,
        policy: SimonPolicy,
        typical: Sequence[tuple[GpuRequest, float]],
        chance: GoRandom,
        watcher: SimulationCallback | None = None,
    ) -> None:
        """A tie goes to the first of `nodes`."""
        self.nodes, self.gpus = nodes, ClusterGpus(nodes)
        self.phases: list[SimulationPhase] = []
        self.placed: dict[int, PlacedTask] = {}
        """By the identity of the task, since names need not be unique."""
        self._state = ClusterState(surroundings, nodes)
        self._policy, self._random, self._watcher = policy, chance, watcher
        self._open = not any(node.cordoned or node.taints for node in nodes)
        """No node, and no pod on one, turns any pod away."""
        self.set_typical_pods(typical)

    def set_typical_pods(self, typical: Sequence[tuple[GpuRequest, float]]) -> None:
        """The pods that fragmentation is measured against from now on."""
        self.fragmentation = Fragmentation(typical)
        self._plugins = PolicyPlugins(self._policy, self.gpus, self.fragmentation, self._random)

    def run_phase(self, tag: str, arrivals: Sequence[QueueEntry], *, probing: bool = False) -> SimulationPhase:
        """A pod that doesn't fit is dropped."""
        phase = SimulationPhase(tag, len(arrivals), list(self.gpus.node_states), self.fragmentation, probing)
        self.phases.append(phase)
        for number, (task, leaves) in enumerate(arrivals):
            if self._watcher and not number % _EVENTS_BETWEEN_REPORTS:
                self._watcher(self)
            phase.events.append(self.remove(task) if leaves else self._create(task))
        return phase

    def remove(self, task: SimonTask) -> SimulationEvent:
        placed = self.placed.pop(id(task), None)
        return self._move(placed, -1) if placed else SimulationEvent(task, None, leaves=True)

    def _create(self, task: SimonTask) -> SimulationEvent:
        pod, ask = task.pod, task.request
        if task.is_marked_unscheduled:
            return SimulationEvent(task, None, f"it is marked {UNSCHEDULED_ANNOTATION}")
        if pod.node:
            return self._settle(task)
        self._random.below(100)  # Simon's scheduler draws whether to record its metrics.
        tried = schedule_pod(self._state, pod, self._plugins.profile(ask, self._open and _is_plain(pod)))
        if not len(tried.top_scored):
            self._draw_for_preemption(tried)
            return SimulationEvent(task, None, tried.message or "")
        node = tried.top_scored.item(0)
        return self._bind(task, node, self._plugins.choose_devices(ask, node))

    def _settle(self, task: SimonTask) -> SimulationEvent:
        """One that names its node is there already, whether or not it fits."""
        ask, node = task.request, self._state.node_table.positions.get(task.pod.node)
        if node is None:
            return SimulationEvent(task, None, f"there is no node {task.pod.node}")
        wanted = ask.count if ask.milli else 0
        # If its devices are taken it still holds its CPU and memory.
        return self._bind(
            task, node, fullest_devices(self.gpus.fitting(node, ask), self.gpus.node_states[node].free, wanted)
        )

    def _bind(self, task: SimonTask, node: int, devices: tuple[int, ...]) -> SimulationEvent:
        placed = self.placed[id(task)] = PlacedTask(task, replace(task.pod, node=self.nodes[node].name), node, devices)
        self._open = self._open and not task.pod.spec.affinity.pod_anti_affinity.required
        return self._move(placed, 1)

    def _move(self, placed: PlacedTask, sign: int) -> SimulationEvent:
        task, pod, node, devices = placed
        before = self.gpus.node_states[node]
        (self._state.add if sign > 0 else self._state.remove)(pod)
        self.gpus.move(node, task.request, pod.requests.get(CPU, 0), devices, sign)
        return SimulationEvent(task, placed, "", sign < 0, (before, self.gpus.node_states[node]))

    def _draw_for_preemption(self, failed: ScheduleResult) -> None:
        """Nothing is preempted here, but Simon's draw of where to start looking moves all later ones."""
        hopeful = feasible_nodes(failed.node_table, (one for one in failed.failures if one.unresolvable is True))
        if nodes := int(np.count_nonzero(hopeful)):
            self._random.below(nodes)


def _is_plain(pod: Pod) -> bool:
    spec = pod.spec
    return spec.affinity is NO_AFFINITY and not (
        spec.node_selector or spec.spread or spec.volume_claims or spec.host_ports
    )


# Names from the first release.
Event = SimulationEvent
Phase = SimulationPhase
Placed = PlacedTask
Simulation = SimonSimulation
compat.keep_old_attributes(SimulationEvent, rooms="node_states")
