"""Which pods arrive, and in which order. The draws are Simon's, one for one."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.simon.go_random import GoRandom
from ullage.simon.scenario import MAX_PODS
from ullage.simon.task import SimonTask


class QueueEntry(NamedTuple):
    task: SimonTask
    leaves: bool = False


def initial_order(tasks: Sequence[SimonTask], chance: GoRandom | None) -> list[SimonTask]:
    """Shuffled, or without a generator by time, with the untimed last."""
    queue = sorted(tasks, key=lambda task: task.pod.name)
    if chance:
        chance.shuffle(queue)
        return queue
    return sorted(queue, key=lambda task: task.created.timestamp() if task.created else math.inf)


def tune_load(
    queue: Sequence[SimonTask], workload: Sequence[SimonTask], target: float, chance: GoRandom
) -> list[SimonTask]:
    """Cut, or padded with copies, until it asks for `target` thousandths of a GPU."""
    tasks, demand = list(queue), sum(task.request.total for task in queue)
    if demand > target:
        while demand > target and tasks:
            demand -= tasks.pop(chance.below(len(tasks))).request.total
    elif demand < target and (usual := sum(task.request.total for task in workload)):
        _within_limit(len(tasks) + (target - demand) * len(workload) / usual, "workloadTuningConfig")
        # Simon tests one device's share, and not the pod's whole demand. Its published results rest on that.
        while demand + (task := workload[chance.below(len(workload))]).request.milli <= target:
            demand += task.request.total
            tasks.append(task.with_name(f"{task.pod.name}-tuned-{len(tasks) - len(queue)}"))
    return tasks


def inflation_clones(
    workload: Sequence[SimonTask], ratio: float, cpu: int, gpu: int, chance: GoRandom
) -> Iterator[SimonTask]:
    """For inflation: as many as the ratio asks, until one would exceed the CPU or GPU that is left."""
    for number in range(min(MAX_PODS, math.ceil(len(workload) * ratio) - len(workload))):
        task = workload[chance.below(len(workload))]
        cpu, gpu = cpu - task.request.cpu, gpu - task.request.total
        if cpu < 0 or gpu < 0:
            return
        yield task.with_name(f"{task.pod.name}-clone-{number}")


def queue_entries(tasks: Sequence[SimonTask]) -> list[QueueEntry]:
    """Times outrank the queue's order. Pods that are tied to a node come first, or others might take their room."""

    def moment(arrival: QueueEntry) -> tuple[float, int]:
        task = arrival.task
        if arrival.leaves and task.deleted:
            return task.deleted.timestamp(), 0
        if task.pod.node:
            return -math.inf, 0 if task.request.devices else 1
        return (task.created.timestamp(), 0) if task.created else (-math.inf, 2 if task.is_node_bound else 3)

    events = (QueueEntry(task, leaves) for task in tasks for leaves in ((False, True) if task.deleted else (False,)))
    return sorted(events, key=moment)


def in_app_order(tasks: Sequence[SimonTask]) -> list[SimonTask]:
    """The choosy ones first."""
    return sorted(tasks, key=lambda task: (not task.pod.spec.tolerations, not task.pod.spec.node_selector))


def _within_limit(pods: float, setting: str) -> None:
    if pods > MAX_PODS:
        raise UllageError(f"{setting}.ratio would make about {pods:,.0f} pods; the limit is {MAX_PODS:,}")
