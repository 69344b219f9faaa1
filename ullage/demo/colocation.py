"""The demo's Katalyst and Caelus: the agent, a day of its logs, and what the two export."""

import math
import random
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache

from ullage.demo.fleet import CAELUS_DISABLED, OVER_RECLAIMED, POOL, Manifest
from ullage.katalyst import flags
from ullage.model.metrics import CaelusIncident, CaelusSample, GaugeSample, KatalystEviction
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, Amounts

AGENT_NAMESPACE, AGENT = "katalyst-system", "katalyst-agent"
_PERIOD = 30
_TICKS = 2880
_GIB = 2**30


def agent_manifests(agents: int) -> Iterator[Manifest]:
    reporters = f"--{flags.REPORTERS}={flags.HEADROOM_REPORTER},{flags.METRIC_REPORTER}"
    words = ["--node-name=$(MY_NODE_NAME)", reporters, f"--{flags.ENABLED}=true"]
    container = {"name": AGENT, "image": f"registry.example/{AGENT}:v0.5.47", "command": [AGENT], "args": words}
    yield {
        "kind": "DaemonSet",
        "metadata": {"namespace": AGENT_NAMESPACE, "name": AGENT, "annotations": {"meta.helm.sh/release-name": AGENT}},
        "spec": {
            "updateStrategy": {"rollingUpdate": {"maxUnavailable": "20%"}},
            "template": {"spec": {"containers": [container], "nodeSelector": {POOL: "colo"}}},
        },
        "status": dict.fromkeys(["desiredNumberScheduled", "currentNumberScheduled", "numberReady"], agents),
    }
    target = {"targetType": {"resource": "adminqosconfigurations"}}
    yield {"kind": "KatalystCustomConfig", "metadata": {"namespace": AGENT_NAMESPACE, "name": "qos"}, "spec": target}
    config = {"config": {"reclaimedResourceConfig": {"reservedResourceForReport": {"cpu": "1", "memory": "2Gi"}}}}
    yield {"kind": "AdminQoSConfiguration", "metadata": {"namespace": AGENT_NAMESPACE, "name": "colo"}, "spec": config}


def agent_log(node: str, now: datetime, span: timedelta) -> Iterator[bytes]:
    """Its reports come from a plain model of the default settings, which a replay then has to match."""
    for name, samples, unit, least, most, reserve, floor in (
        (CPU, _day(node)[0], "m", 300, 4000, 1000, 4000),
        (MEMORY, _day(node)[1], "", 300 * 2**20, 5 * _GIB, 2 * _GIB, 5 * _GIB),
    ):
        level, lines = samples[0], []
        for at in range(max(3, _TICKS + 3 - int(span.total_seconds()) // _PERIOD), _TICKS + 3):
            move = -(-sum(samples[at - 3 : at + 1]) // 4) - level
            level += max(-most, min(most, move)) if abs(move) >= least else 0
            time = now - timedelta(seconds=(_TICKS + 2 - at) * _PERIOD)
            lines.append(
                f"{time.isoformat()} headroom manager for {name} with originResultFromAdvisor: {samples[at]}{unit}, "
                f"reportResult: {max(floor, level - reserve)}{unit}, reservedResourceForReport: {reserve}{unit}\n"
            )
        yield "".join(lines).encode()


@lru_cache(16)
def _day(node: str) -> tuple[list[int], list[int]]:
    """Raw headroom: a daily tide, some jitter, and bursts of online load that build in a minute or two, and ebb."""
    chance, peak, burst, lasting, drift = random.Random(node), 0.0, 0.0, 0, 0.0
    phase, cores, size = chance.uniform(0, 0.6), [], []
    for at in range(_TICKS + 3):
        if not lasting and chance.random() < 0.006:
            peak, lasting = chance.uniform(8, 28), chance.randint(4, 30)
        burst, lasting = ((burst + peak) / 2, lasting - 1) if lasting else (burst * 0.6, 0)
        drift = 0.97 * drift + chance.gauss(0, 0.3)
        tide = 34 + 7 * math.sin(math.tau * at / _TICKS + phase) + drift
        cores.append(max(0, round(tide - burst + chance.gauss(0, 0.5))) * 1000)
        size.append(round((40 + 2.6 * tide - 1.5 * burst + chance.gauss(0, 0.4)) * 1024) * 2**20)
    return cores, size


def evictions(node: str, start: datetime) -> list[KatalystEviction]:
    victims = (("q7x2m", 6), ("b9tlw", 19)) if node == OVER_RECLAIMED else ()
    plugin = "cpu-pressure-load-plugin"
    return [
        KatalystEviction(start - timedelta(minutes=ago), f"batch/spark-exec-{name}", plugin, True)
        for name, ago in victims
    ]


def incidents(node: str) -> list[CaelusIncident]:
    troubled = [
        CaelusIncident("interference", "cpu", 3),
        CaelusIncident("kill", "k8s", 1),
        CaelusIncident("slo_not_met", "ranker", 4),
    ]
    return troubled if node == CAELUS_DISABLED else []


def caelus_gauges(sample: CaelusSample, pods: Iterable[tuple[Pod, Amounts]]) -> Iterator[GaugeSample]:
    def gauge(metric: str, value: float, **labels: str) -> GaugeSample:
        return GaugeSample(f"caelus_{metric}", labels, value)

    for resource, unit, machine, buffer in ((CPU, UNIT, 48, 1), (MEMORY, _GIB * UNIT, 192, 5)):
        offered, cut = sample.offered[resource] / unit, 6 * (sample.closed and resource == CPU)
        left = offered + cut + 9 * bool(cut)
        types = {"total": machine, "buffer": buffer, "online_predict": machine - buffer - left, "offline_predict": left}
        types |= {"offline_conflict": left - cut, "offline_format": offered, "offline_disks": 0}
        yield from (gauge("node_resource", value, resource=resource, type=name) for name, value in types.items())
    yield gauge("node_schedule_disabled", int(sample.closed))
    yield gauge("online_job", 46 if sample.closed else 31, jobname="ranker", metrics="value")
    yield gauge("online_job", 40, jobname="ranker", metrics="slo")
    yield gauge("node_disk_io_usage", 18_400, disk="nvme0n1", flag="writeKiBps")
    yield gauge("node_network_usage", 412_000, iface="eth0", flag="recvkbps")
    for pod, used in pods:
        kind = {"batch": "offline", "kube-system": "system"}.get(pod.namespace, "online")
        labels = {"namespace": pod.namespace, "pod": pod.name, "container": pod.workload, "appclass": kind}
        yield gauge("container_cpu_usage", used[CPU] / UNIT, **labels)
        yield gauge("container_memory_usage", used[MEMORY] / UNIT / _GIB, kind="rss", **labels)
