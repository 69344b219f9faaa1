"""What Ullage asks of Prometheus. The number of queries is fixed, whatever the cluster's size.

Usage is asked by pod and matched to nodes through the API, since node labels differ between set-ups.
`max by (namespace, pod, container)` comes before any sum: a container scraped twice, or seen by two
replicas of Prometheus, counts once.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from ullage.model.metrics import RATE_WINDOW, CfsSample, History
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, Amounts
from ullage.model.snapshot import Input
from ullage.sources.prometheus.client import Answer, Prometheus, finite
from ullage.sources.prometheus.settings import literal

# The pod's own cgroup has an empty container label and the pause container is `POD`; both would double the sum.
_CONTAINERS = ('container!=""', 'container!="POD"', 'pod!=""')
_EACH = "max by (namespace, pod, container)"
_CAELUS_LABELS = "exported_node, node, instance"

_HISTORY = timedelta(hours=1)
_HISTORY_STEP = 30
_NAMES_PER_QUERY = 80
"""Keeps a URL within the 8 kB that proxies commonly allow."""


@dataclass(frozen=True)
class Reading:
    pods: dict[str, Amounts]
    cfs: list[CfsSample] | None
    caelus: Answer
    warnings: list[str]


def read(prometheus: Prometheus) -> Reading:
    usage = {name: prometheus.query(_by_pod(promql)) for name, promql in _usage(prometheus).items()}
    periods = _rate(prometheus, "container_cpu_cfs_periods_total")
    throttled = f"{_EACH} ({_rate(prometheus, 'container_cpu_cfs_throttled_periods_total')} / {periods} > 0)"
    ratios = prometheus.query(throttled)
    throttled_cpu = prometheus.query(f"{_usage(prometheus)[CPU]} and {throttled}")
    limited = prometheus.query(f"count({periods})")
    room = prometheus.select("caelus_node_resource", 'type=~"offline_capacity|offline_allocated"')
    closed = prometheus.select("caelus_node_schedule_disabled")
    caelus = prometheus.query(
        f"max by ({_CAELUS_LABELS}, resource, type) ({room}) or max by ({_CAELUS_LABELS}) ({closed})"
    )

    pods: dict[str, dict[str, int]] = {}
    for resource, answer in usage.items():
        for labels, value in answer.samples():
            pods.setdefault(_pod_key(labels), {})[resource] = _thousandths(resource, value)
    cpu = {_container(labels): _thousandths(CPU, value) for labels, value in throttled_cpu.samples()}
    cfs = [CfsSample(*_container(labels), ratio, cpu.get(_container(labels))) for labels, ratio in ratios.samples()]
    answers = [*usage.values(), ratios, throttled_cpu, limited, caelus]
    warnings = list(dict.fromkeys(warning for answer in answers for warning in answer.warnings))
    return Reading(dict(pods), cfs if limited.series else None, caelus, warnings)


def has_container_metrics(prometheus: Prometheus) -> bool:
    return bool(prometheus.query(f"count({prometheus.select('container_memory_working_set_bytes')})").series)


def history(prometheus: Prometheus, pods: Collection[Pod], now: datetime) -> History:
    """What the pods now on a node have used. Pods that have left it are not in the sum."""
    end = now.replace(microsecond=0)
    start, steps = end - _HISTORY, int(_HISTORY.total_seconds()) // _HISTORY_STEP + 1
    series: dict[str, list[int | None]] = {CPU: [None] * steps, MEMORY: [None] * steps}
    # A StatefulSet's pod may have borne the same name on another node, before it started here.
    since = {pod.key: (pod.started or start).timestamp() for pod in pods}
    names = sorted({pod.name for pod in pods})
    for at in range(0, len(names), _NAMES_PER_QUERY):
        pattern = "|".join(re.sub(r"[^\w-]", r"\\\g<0>", name) for name in names[at : at + _NAMES_PER_QUERY])
        for resource, promql in _usage(prometheus, f"pod=~{literal(pattern)}").items():
            for found in prometheus.query_range(_by_pod(promql), start, end, _HISTORY_STEP).series:
                started = since.get(_pod_key(found.metric), float("inf"))
                for moment, text in found.values:
                    step = round((moment - start.timestamp()) / _HISTORY_STEP)
                    if moment >= started and 0 <= step < steps and (value := finite(text)) is not None:
                        series[resource][step] = (series[resource][step] or 0) + _thousandths(resource, value)
    return History(Input.PROMETHEUS, _HISTORY, series)


def _usage(prometheus: Prometheus, *matchers: str) -> dict[str, str]:
    memory = prometheus.select("container_memory_working_set_bytes", *_CONTAINERS, *matchers)
    cpu = _rate(prometheus, "container_cpu_usage_seconds_total", *matchers)
    return {CPU: f"{_EACH} ({cpu})", MEMORY: f"{_EACH} ({memory})"}


def _rate(prometheus: Prometheus, metric: str, *matchers: str) -> str:
    return f"rate({prometheus.select(metric, *_CONTAINERS, *matchers)}[{RATE_WINDOW.seconds}s])"


def _by_pod(promql: str) -> str:
    return f"sum by (namespace, pod) ({promql})"


def _pod_key(labels: dict[str, str]) -> str:
    return f"{labels.get('namespace', '')}/{labels.get('pod', '')}"


def _container(labels: dict[str, str]) -> tuple[str, str, str]:
    return labels.get("namespace", ""), labels.get("pod", ""), labels.get("container", "")


def _thousandths(resource: str, value: float) -> int:
    return round(value * UNIT) if resource == CPU else round(value) * UNIT
