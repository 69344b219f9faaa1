"""Which pods arrive, and in which order. The draws are Simon's, one for one."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.simon.go_random import GoRandom
from ullage.simon.scenario import MAX_PODS
from ullage.simon.task import Task


class Arrival(NamedTuple):
    task: Task
    leaves: bool = False


def ordered(tasks: Sequence[Task], chance: GoRandom | None) -> list[Task]:
    """Shuffled, or without a generator by time, with the untimed last."""
    queue = sorted(tasks, key=lambda task: task.pod.name)
    if chance:
        chance.shuffle(queue)
        return queue
    return sorted(queue, key=lambda task: task.created.timestamp() if task.created else math.inf)


def tuned(queue: Sequence[Task], workload: Sequence[Task], target: float, chance: GoRandom) -> list[Task]:
    """Cut, or padded with copies, until it asks for `target` thousandths of a GPU."""
    tasks, demand = list(queue), sum(task.ask.total for task in queue)
    if demand > target:
        while demand > target and tasks:
            demand -= tasks.pop(chance.below(len(tasks))).ask.total
    elif demand < target and (usual := sum(task.ask.total for task in workload)):
        _within_limit(len(tasks) + (target - demand) * len(workload) / usual, "workloadTuningConfig")
        # Simon tests one device's share, and not the pod's whole demand. Its published results rest on that.
        while demand + (task := workload[chance.below(len(workload))]).ask.milli <= target:
            demand += task.ask.total
            tasks.append(task.named(f"{task.pod.name}-tuned-{len(tasks) - len(queue)}"))
    return tasks


def clones(workload: Sequence[Task], ratio: float, cpu: int, gpu: int, chance: GoRandom) -> Iterator[Task]:
    """For inflation: as many as the ratio asks, until one would exceed the CPU or GPU that is left."""
    for number in range(min(MAX_PODS, math.ceil(len(workload) * ratio) - len(workload))):
        task = workload[chance.below(len(workload))]
        cpu, gpu = cpu - task.ask.cpu, gpu - task.ask.total
        if cpu < 0 or gpu < 0:
            return
        yield task.named(f"{task.pod.name}-clone-{number}")


def arrivals(tasks: Sequence[Task]) -> list[Arrival]:
    """Times outrank the queue's order. Pods that are tied to a node come first, or others might take their room."""

    def moment(arrival: Arrival) -> tuple[float, int]:
        task = arrival.task
        if arrival.leaves and task.deleted:
            return task.deleted.timestamp(), 0
        if task.pod.node:
            return -math.inf, 0 if task.ask.devices else 1
        return (task.created.timestamp(), 0) if task.created else (-math.inf, 2 if task.is_resident else 3)

    events = (Arrival(task, leaves) for task in tasks for leaves in ((False, True) if task.deleted else (False,)))
    return sorted(events, key=moment)


def in_app_order(tasks: Sequence[Task]) -> list[Task]:
    """The choosy ones first."""
    return sorted(tasks, key=lambda task: (not task.pod.spec.tolerations, not task.pod.spec.node_selector))


def _within_limit(pods: float, setting: str) -> None:
    if pods > MAX_PODS:
        raise UllageError(f"{setting}.ratio would make about {pods:,.0f} pods; the limit is {MAX_PODS:,}")
