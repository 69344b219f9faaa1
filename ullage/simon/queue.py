"""Which pods a simulation schedules, and in which order.

These functions draw random numbers exactly as Simon does. One draw more or less would change every later placement.
"""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.simon.go_random import GoRandom
from ullage.simon.scenario import MAX_PODS
from ullage.simon.task import SimonTask


class QueueEntry(NamedTuple):
    """The creation of a pod, or its deletion if `leaves` is true."""

    task: SimonTask
    leaves: bool = False


class _Precedence(IntEnum):
    """The order of the pods that exist from the start. Those with less choice go first, to be sure of their room."""

    BOUND_TO_GPUS = 0
    BOUND_TO_NODE = 1
    DAEMONSET_POD = 2
    ANY_NODE = 3


def initial_order(tasks: Sequence[SimonTask], shuffle_with: GoRandom | None) -> list[SimonTask]:
    """Return the tasks shuffled or, without a generator, by creation time with those that have none last."""
    by_name = sorted(tasks, key=lambda task: task.pod.name)
    if shuffle_with:
        shuffle_with.shuffle(by_name)
        return by_name
    return sorted(by_name, key=lambda task: task.created.timestamp() if task.created else math.inf)


def tune_load(
    queue: Sequence[SimonTask], workload: Sequence[SimonTask], target: float, rng: GoRandom
) -> list[SimonTask]:
    """Return the queue, changed so that it requests about `target` thousandths of a GPU.

    Random tasks are dropped from it, or random copies of tasks in `workload` are appended to it.
    """
    tasks = list(queue)
    demand = sum(task.request.total for task in tasks)
    if demand > target:
        while demand > target and tasks:
            demand -= tasks.pop(rng.below(len(tasks))).request.total
        return tasks

    workload_demand = sum(task.request.total for task in workload)
    if demand == target or not workload_demand:
        return tasks
    expected_pods = len(tasks) + (target - demand) * len(workload) / workload_demand
    if expected_pods > MAX_PODS:
        raise UllageError(
            f"workloadTuningConfig.ratio would make about {expected_pods:,.0f} pods; "
            f"the limit is {MAX_PODS:,}, so use a lower ratio"
        )
    while True:
        task = workload[rng.below(len(workload))]
        # Simon tests the share of one GPU here, and not the pod's total. Its published results depend on that.
        if demand + task.request.milli > target:
            return tasks
        demand += task.request.total
        tasks.append(task.with_name(f"{task.pod.name}-tuned-{len(tasks) - len(queue)}"))


def inflation_clones(
    workload: Sequence[SimonTask], ratio: float, cpu_left: int, gpu_left: int, rng: GoRandom
) -> Iterator[SimonTask]:
    """Yield random copies of the workload's tasks, to grow it to `ratio` times its number of pods.

    Stop early at the first copy that would exceed the millicores or the thousandths of a GPU that are left.
    """
    wanted = math.ceil(len(workload) * ratio) - len(workload)
    for number in range(min(MAX_PODS, wanted)):
        task = workload[rng.below(len(workload))]
        cpu_left -= task.request.cpu
        gpu_left -= task.request.total
        if cpu_left < 0 or gpu_left < 0:
            return
        yield task.with_name(f"{task.pod.name}-clone-{number}")


def queue_entries(tasks: Sequence[SimonTask]) -> list[QueueEntry]:
    """Return each task's creation, and its deletion if it has a deletion time, in order of time.

    Pods that are already bound or have no creation time come first. Ties keep the order of `tasks`.
    """
    entries = []
    for task in tasks:
        entries.append(QueueEntry(task))
        if task.deleted:
            entries.append(QueueEntry(task, leaves=True))
    return sorted(entries, key=_time_order)


def _time_order(entry: QueueEntry) -> tuple[float, int]:
    task = entry.task
    if entry.leaves and task.deleted:
        return task.deleted.timestamp(), 0
    if task.pod.node:
        return -math.inf, _Precedence.BOUND_TO_GPUS if task.request.devices else _Precedence.BOUND_TO_NODE
    if task.created:
        return task.created.timestamp(), 0
    return -math.inf, _Precedence.DAEMONSET_POD if task.is_node_bound else _Precedence.ANY_NODE


def in_app_order(tasks: Sequence[SimonTask]) -> list[SimonTask]:
    """Return an application's tasks in Simon's order: those with tolerations first, then those with a node selector."""
    return sorted(tasks, key=lambda task: (not task.pod.spec.tolerations, not task.pod.spec.node_selector))
