"""Finds the containers that the kernel's CPU scheduler (CFS) slows down because they reach their CPU limit."""

from ullage.model.metrics import PROMETHEUS
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import CPU
from ullage.model.snapshot import Snapshot

HEAVY_THROTTLING = 0.25
"""The fraction of throttled periods from which a container counts as heavily throttled."""
_NEAR_LIMIT = 0.5
"""The share of its CPU limit that a container must use, on average, to count as starved."""


class CpuThrottling(Record, frozen=True):
    """How much one container is throttled, with its CPU usage and limit."""

    pod: Pod
    container: str
    ratio: float
    """The fraction of CFS periods in which the container was throttled."""
    used: int | None
    limit: int | None

    @property
    def starved(self) -> bool:
        """Whether the container is heavily throttled and also uses much of its limit.

        A high ratio alone means little: it is common in containers that are nearly idle and work in short bursts.
        """
        if not self.used or not self.limit:
            return False
        return self.ratio >= HEAVY_THROTTLING and self.used >= _NEAR_LIMIT * self.limit


def cpu_throttling(snapshot: Snapshot, namespace: str | None = None) -> list[CpuThrottling] | None:
    """Return the throttled containers, most throttled first, or None if no source of metrics measures throttling."""
    if snapshot.metrics is None or snapshot.metrics.cfs is None:
        return None
    rows = []
    for sample in snapshot.metrics.cfs:
        if namespace and sample.namespace != namespace:
            continue
        pod = snapshot.pods.get(sample.namespace, sample.pod)
        if pod and not pod.finished:
            limit = _cpu_limit(pod, sample.container)
            rows.append(CpuThrottling(pod, sample.container, sample.ratio, sample.cpu, limit))
    return sorted(rows, key=lambda row: (-row.ratio, row.pod.namespace, row.pod.name, row.container))


def why_unmeasured(snapshot: Snapshot) -> str:
    """Return the message for the user when `cpu_throttling` returns None."""
    cause = snapshot.sync_status(PROMETHEUS).problem or "it has no container_cpu_cfs_periods_total series"
    return f"CPU throttling is read from Prometheus: {cause}"


def _cpu_limit(pod: Pod, container_name: str) -> int | None:
    """Return the CPU limit that a container really has: its own, or else the pod-level one."""
    if container_name in pod.resizes:
        limits = pod.resizes[container_name].limits
    else:
        containers = (*pod.spec.containers, *pod.spec.init_containers)
        limits = next((container.limits for container in containers if container.name == container_name), {})
    return limits.get(CPU) or pod.spec.pod_limits.get(CPU)
