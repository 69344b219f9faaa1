"""Which pods the three policies evict: at most one from each node."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ullage.simon.config import DescheduleConfig
from ullage.simon.node_state import GpuNodeState
from ullage.simon.simulation import PlacedTask, SimonSimulation
from ullage.simon.task import GpuRequest

_SHORT_OF_CPU, _AMPLE_GPU = 2000, 500


def pods_to_evict(simulation: SimonSimulation, settings: DescheduleConfig) -> list[PlacedTask]:
    """fragMultiPod tests a second victim against the node's first state, so in Simon it equals fragOnePod."""
    movable = defaultdict(list)
    for placed in sorted(simulation.placed.values(), key=lambda placed: placed.pod.key):
        if not placed.task.is_node_bound:
            movable[placed.node].append(placed)
    choose = _least_aligned if settings.policy == "cosSim" else _most_fragmenting
    return list(islice(choose(simulation, movable), max(0, math.ceil(settings.ratio * len(simulation.placed)))))


def _least_aligned(simulation: SimonSimulation, movable: Mapping[int, Sequence[PlacedTask]]) -> Iterator[PlacedTask]:
    for node in sorted(movable, key=lambda node: (-simulation.gpus.idle[node], node)):
        room = simulation.gpus.node_states[node]
        if room.cpu < _SHORT_OF_CPU and any(free > _AMPLE_GPU for free in room.free):
            cosines = [_cosine(placed.task.request, _without(room, placed)) for placed in movable[node]]
            if min(cosines) < 1:
                yield movable[node][cosines.index(min(cosines))]


def _cosine(ask: GpuRequest, room: GpuNodeState) -> float:
    cpu, gpu = room.cpu, sum(room.free)
    lengths = math.sqrt(ask.cpu**2 + ask.total**2) * math.sqrt(cpu**2 + gpu**2)
    return (ask.cpu * cpu + ask.total * gpu) / lengths if lengths else 1


def _most_fragmenting(simulation: SimonSimulation, movable: Mapping[int, Sequence[PlacedTask]]) -> Iterator[PlacedTask]:
    def fragments(room: GpuNodeState) -> float:
        return simulation.fragmentation(room.cpu, room.free, room.model)

    rooms = simulation.gpus.node_states
    for node in sorted(movable, key=lambda node: (-fragments(rooms[node]), node)):
        gains = [int(fragments(rooms[node]) - fragments(_without(rooms[node], one))) for one in movable[node]]
        if max(gains) > 0:
            yield movable[node][gains.index(max(gains))]


def _without(room: GpuNodeState, placed: PlacedTask) -> GpuNodeState:
    return room.changed(placed.task.request.cpu, placed.devices, room.share(placed.task.request))
