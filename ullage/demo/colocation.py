"""Katalyst and Caelus in the demo: Katalyst's agent with a day of its logs, and the metrics that both export."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from ullage.demo.node_pools import CAELUS_DISABLED, GIB, KATALYST_POOL, MIB, OVER_RECLAIMED, POOL, Manifest
from ullage.katalyst import flags
from ullage.model.metrics import CaelusIncident, CaelusSample, GaugeSample, KatalystEviction
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, Amounts

AGENT_NAMESPACE = "katalyst-system"
AGENT = "katalyst-agent"
_SYNC_PERIOD_SECONDS = 30
_WINDOW_SAMPLES = 4
_SAMPLES_PER_DAY = 2880
_TOTAL_SAMPLES = _SAMPLES_PER_DAY + _WINDOW_SAMPLES - 1
"""A day of samples, after enough earlier ones to fill the sliding window."""


class _ReporterSettings(NamedTuple):
    """How the agent smooths one resource's headroom before it reports it. CPU is in millicores, memory in bytes."""

    suffix: str
    min_step: int
    max_step: int
    reserved: int
    min_report: int


_REPORTER_SETTINGS = {
    CPU: _ReporterSettings("m", min_step=300, max_step=4000, reserved=1000, min_report=4000),
    MEMORY: _ReporterSettings("", min_step=300 * MIB, max_step=5 * GIB, reserved=2 * GIB, min_report=5 * GIB),
}
_CAELUS_CLASS_BY_NAMESPACE = {"batch": "offline", "kube-system": "system"}


def agent_manifests(agents: int) -> Iterator[Manifest]:
    """Yield the DaemonSet of Katalyst's agent, with that many pods, and its dynamic configuration."""
    reporters = f"--{flags.REPORTERS}={flags.HEADROOM_REPORTER},{flags.METRIC_REPORTER}"
    args = ["--node-name=$(MY_NODE_NAME)", reporters, f"--{flags.ENABLED}=true"]
    container = {"name": AGENT, "image": f"registry.example/{AGENT}:v0.5.47", "command": [AGENT], "args": args}
    yield {
        "kind": "DaemonSet",
        "metadata": {"namespace": AGENT_NAMESPACE, "name": AGENT, "annotations": {"meta.helm.sh/release-name": AGENT}},
        "spec": {
            "updateStrategy": {"rollingUpdate": {"maxUnavailable": "20%"}},
            "template": {"spec": {"containers": [container], "nodeSelector": {POOL: KATALYST_POOL}}},
        },
        "status": dict.fromkeys(["desiredNumberScheduled", "currentNumberScheduled", "numberReady"], agents),
    }
    yield {
        "kind": "KatalystCustomConfig",
        "metadata": {"namespace": AGENT_NAMESPACE, "name": "qos"},
        "spec": {"targetType": {"resource": "adminqosconfigurations"}},
    }
    yield {
        "kind": "AdminQoSConfiguration",
        "metadata": {"namespace": AGENT_NAMESPACE, "name": "colo"},
        "spec": {"config": {"reclaimedResourceConfig": {"reservedResourceForReport": {"cpu": "1", "memory": "2Gi"}}}},
    }


def agent_log(node: str, now: datetime, span: timedelta) -> Iterator[bytes]:
    """Yield the headroom lines of an agent's log over the last `span`, first for CPU and then for memory.

    The reports come from a simple model of its own, not from the Reporter's, so a replay has something to match.
    """
    for resource, samples in _raw_headroom(node).items():
        yield "".join(_log_lines(resource, samples, now, span)).encode()


def _log_lines(resource: str, samples: Sequence[int], now: datetime, span: timedelta) -> Iterator[str]:
    settings = _REPORTER_SETTINGS[resource]
    unit = settings.suffix
    count = min(_SAMPLES_PER_DAY, int(span.total_seconds()) // _SYNC_PERIOD_SECONDS)
    smoothed = samples[0]
    for index in range(_TOTAL_SAMPLES - count, _TOTAL_SAMPLES):
        window = samples[index + 1 - _WINDOW_SAMPLES : index + 1]
        change = math.ceil(sum(window) / _WINDOW_SAMPLES) - smoothed
        if abs(change) >= settings.min_step:
            smoothed += max(-settings.max_step, min(settings.max_step, change))
        report = max(settings.min_report, smoothed - settings.reserved)
        time = now - timedelta(seconds=(_TOTAL_SAMPLES - 1 - index) * _SYNC_PERIOD_SECONDS)
        yield (
            f"{time.isoformat()} headroom manager for {resource} with originResultFromAdvisor: {samples[index]}{unit}, "
            f"reportResult: {report}{unit}, reservedResourceForReport: {settings.reserved}{unit}\n"
        )


@lru_cache(16)
def _raw_headroom(node: str) -> dict[str, list[int]]:
    """Return a day of a node's headroom before smoothing: a daily cycle, noise, and short bursts of online load."""
    rng = random.Random(node)
    phase = rng.uniform(0, 0.6)
    drift = 0.0
    burst = 0.0
    burst_peak = 0.0
    burst_samples_left = 0
    headroom: dict[str, list[int]] = {CPU: [], MEMORY: []}
    for index in range(_TOTAL_SAMPLES):
        if not burst_samples_left and rng.random() < 0.006:
            burst_peak = rng.uniform(8, 28)
            burst_samples_left = rng.randint(4, 30)
        if burst_samples_left:
            burst = (burst + burst_peak) / 2
            burst_samples_left -= 1
        else:
            burst *= 0.6
        drift = 0.97 * drift + rng.gauss(0, 0.3)
        idle_cores = 34 + 7 * math.sin(math.tau * index / _SAMPLES_PER_DAY + phase) + drift
        cores = max(0, round(idle_cores - burst + rng.gauss(0, 0.5)))
        gibibytes = 40 + 2.6 * idle_cores - 1.5 * burst + rng.gauss(0, 0.4)
        headroom[CPU].append(cores * 1000)
        headroom[MEMORY].append(round(gibibytes * 1024) * MIB)
    return headroom


def evictions(node: str, start: datetime) -> list[KatalystEviction]:
    """Return the pods that Katalyst evicted from a node shortly before the demo began."""
    if node != OVER_RECLAIMED:
        return []
    return [
        KatalystEviction(start - timedelta(minutes=minutes_ago), pod, "cpu-pressure-load-plugin", succeeded=True)
        for pod, minutes_ago in (("batch/spark-exec-q7x2m", 6), ("batch/spark-exec-b9tlw", 19))
    ]


def incidents(node: str) -> list[CaelusIncident]:
    """Return the recent incidents that Caelus counted on a node."""
    if node != CAELUS_DISABLED:
        return []
    return [
        CaelusIncident("interference", "cpu", 3),
        CaelusIncident("kill", "k8s", 1),
        CaelusIncident("slo_not_met", "ranker", 4),
    ]


def caelus_gauges(sample: CaelusSample, pods: Iterable[tuple[Pod, Amounts]]) -> Iterator[GaugeSample]:
    """Yield the metrics that Caelus would export on a node, given each pod there with its usage."""
    cores = sample.offered[CPU] / UNIT
    if sample.closed:
        yield from _resource_gauges(CPU, cores, capacity=48, buffer=1, conflict_cut=6, further_cut=9)
    else:
        yield from _resource_gauges(CPU, cores, capacity=48, buffer=1)
    yield from _resource_gauges(MEMORY, sample.offered[MEMORY] / (GIB * UNIT), capacity=192, buffer=5)
    yield _gauge("node_schedule_disabled", int(sample.closed))
    yield _gauge("online_job", 46 if sample.closed else 31, jobname="ranker", metrics="value")
    yield _gauge("online_job", 40, jobname="ranker", metrics="slo")
    yield _gauge("node_disk_io_usage", 18_400, disk="nvme0n1", flag="writeKiBps")
    yield _gauge("node_network_usage", 412_000, iface="eth0", flag="recvkbps")
    for pod, used in pods:
        app_class = _CAELUS_CLASS_BY_NAMESPACE.get(pod.namespace, "online")
        labels = {"namespace": pod.namespace, "pod": pod.name, "container": pod.workload, "appclass": app_class}
        yield _gauge("container_cpu_usage", used[CPU] / UNIT, **labels)
        yield _gauge("container_memory_usage", used[MEMORY] / UNIT / GIB, kind="rss", **labels)


def _resource_gauges(
    resource: str, offered: float, *, capacity: int, buffer: int, conflict_cut: int = 0, further_cut: int = 0
) -> Iterator[GaugeSample]:
    """Yield the steps by which Caelus gets from a node's capacity to what it offers, in cores or GiB."""
    predicted = offered + conflict_cut + further_cut
    steps = {
        "total": capacity,
        "buffer": buffer,
        "online_predict": capacity - buffer - predicted,
        "offline_predict": predicted,
        "offline_conflict": predicted - conflict_cut,
        "offline_format": offered,
        "offline_disks": 0,
    }
    for step, value in steps.items():
        yield _gauge("node_resource", value, resource=resource, type=step)


def _gauge(metric: str, value: float, **labels: str) -> GaugeSample:
    return GaugeSample(f"caelus_{metric}", labels, value)
