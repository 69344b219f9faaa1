"""What the demo's pods use. It is a function of the pod and the time, so history needs no storing."""

import math
import zlib
from collections.abc import Mapping

from ullage.demo.fleet import UNDER_MEMORY_PRESSURE
from ullage.demo.workloads import DemoWorkload
from ullage.model.metrics import CfsSample
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, Amounts


def pod_usage(pod: Pod, workload: DemoWorkload, seconds: float) -> Amounts:
    own, shared, local = _trait(pod.key), _trait(workload.key), _trait(pod.node)
    traffic = 0.16 * _wave(seconds, 2900, shared) + 0.1 * _wave(seconds, 700, local) + 0.22 * _wave(seconds, 170, local)
    cores = workload.cpu * workload.busy * (0.8 + 0.4 * own + traffic + 0.12 * _wave(seconds, 47, own))
    filled = 0.97 if pod.node == UNDER_MEMORY_PRESSURE else 0.45 + 0.2 * shared + 0.15 * own
    gibibytes = workload.gibibytes * (filled + 0.03 * _wave(seconds, 1900, local))
    return {CPU: round(min(cores, 0.98 * workload.cpu_limit or cores) * UNIT), MEMORY: round(gibibytes * 2**30) * UNIT}


def cfs_sample(pod: Pod, workload: DemoWorkload, usage: Mapping[str, int]) -> CfsSample | None:
    if not workload.cpu_limit:
        return None
    pressure = usage[CPU] / (workload.cpu_limit * UNIT)
    # A tiny limit is hit by every burst, however idle the container is on average.
    ratio = 0.28 + 0.1 * _trait(pod.key) if workload.cpu_limit < 0.2 else 3.4 * max(0.0, pressure - 0.56) ** 2
    ratio *= 0.8 + 0.25 * _trait(pod.name)
    return CfsSample(pod.namespace, pod.name, workload.name, ratio, usage[CPU]) if ratio >= 0.01 else None


def quota_usage_history(key: str, used: int) -> list[int]:
    """Leads up to what is used now. Some teams have been growing."""
    growth = 0.3 if key in ("data/compute", "payments/compute", "search/compute") else 0
    return [round(used * (1 - growth * back / 120 - 0.04 * abs(_wave(back, 70, 0)))) for back in range(120, -1, -1)]


def _trait(name: str) -> float:
    """Between 0 and 1, and the same in every run."""
    return zlib.crc32(name.encode()) / 2**32


def _wave(seconds: float, period: float, phase: float) -> float:
    return math.sin(math.tau * (seconds / period + phase))
