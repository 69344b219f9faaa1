"""Containers that the kernel holds to their CPU limit."""

from ullage.model.metrics import PROMETHEUS
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import CPU
from ullage.model.snapshot import Snapshot

HEAVY_THROTTLING = 0.25
_NEAR_LIMIT = 0.5


class CpuThrottling(Record, frozen=True):
    pod: Pod
    container: str
    ratio: float
    used: int | None
    limit: int | None

    @property
    def starved(self) -> bool:
        """A high ratio alone is common in bursty containers that are nearly idle."""
        return self.ratio >= HEAVY_THROTTLING and bool(
            self.used and self.limit and self.used >= _NEAR_LIMIT * self.limit
        )


def cpu_throttling(snapshot: Snapshot, namespace: str | None = None) -> list[CpuThrottling] | None:
    """Most throttled first. None if no source measures it."""
    if snapshot.metrics is None or snapshot.metrics.cfs is None:
        return None
    found = [
        CpuThrottling(pod, sample.container, sample.ratio, sample.cpu, _limit(pod, sample.container))
        for sample in snapshot.metrics.cfs
        if (not namespace or sample.namespace == namespace)
        and (pod := snapshot.pods.get(sample.namespace, sample.pod))
        and not pod.finished
    ]
    return sorted(found, key=lambda row: (-row.ratio, row.pod.namespace, row.pod.name, row.container))


def why_unmeasured(snapshot: Snapshot) -> str:
    cause = snapshot.sync_status(PROMETHEUS).problem or "it has no container_cpu_cfs_periods_total series"
    return f"CPU throttling is read from Prometheus: {cause}"


def _limit(pod: Pod, name: str) -> int | None:
    containers = (*pod.spec.containers, *pod.spec.init_containers)
    sized = pod.resizes.get(name) or next((container for container in containers if container.name == name), None)
    return (sized.limits.get(CPU) if sized else None) or pod.spec.pod_limits.get(CPU)
