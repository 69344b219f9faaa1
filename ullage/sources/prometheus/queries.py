"""What Ullage asks of Prometheus. The number of queries is fixed, whatever the cluster's size.

Usage is asked by pod and matched to nodes through the API, since node labels differ between set-ups.
`max by (namespace, pod, container)` comes before any sum: a container scraped twice, or seen by two
replicas of Prometheus, counts once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ullage.errors import UllageError
from ullage.model.metrics import RATE_WINDOW, CfsSample
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, Amounts
from ullage.sources.prometheus import caelus, katalyst
from ullage.sources.prometheus.client import PrometheusClient, QueryResult

# The pod's own cgroup has an empty container label and the pause container is `POD`; both would double the sum.
_CONTAINERS = ('container!=""', 'container!="POD"', 'pod!=""')
_EACH = "max by (namespace, pod, container)"
_NOTHING = QueryResult([], [])
T = TypeVar("T")


@dataclass(frozen=True)
class UsageQueryResults:
    pods: dict[str, Amounts]
    cfs: list[CfsSample] | None
    caelus: QueryResult
    incidents: QueryResult | None
    agents: QueryResult
    kills: QueryResult | None
    warnings: list[str]


def query_usage(prometheus: PrometheusClient) -> UsageQueryResults:
    """Usage must come. If one of the other queries fails, only what it was for is unknown."""
    warnings: list[str] = []

    def ask(promql: str) -> QueryResult:
        answer = prometheus.query(promql)
        warnings.extend(answer.warnings)
        return answer

    pods: dict[str, dict[str, int]] = {}
    for resource, promql in container_usage_queries(prometheus).items():
        for labels, value in ask(sum_by_pod(promql)).samples():
            pods.setdefault(pod_key(labels), {})[resource] = to_amount(resource, value)

    def perhaps(what: str, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except UllageError as error:
            warnings.append(f"no {what}: {error}")
            return None

    cfs = perhaps("CPU throttling", lambda: _cfs(prometheus, ask))
    room = perhaps("room from Caelus", lambda: ask(caelus.offline_resources_query(prometheus))) or _NOTHING
    agents = perhaps("evictions", lambda: ask(katalyst.agents_query(prometheus))) or _NOTHING
    incidents = (
        perhaps("counters from Caelus", lambda: ask(caelus.incidents_query(prometheus))) if room.series else None
    )
    kills = perhaps("evictions", lambda: ask(katalyst.evictions_query(prometheus)))
    return UsageQueryResults(dict(pods), cfs, room, incidents, agents, kills, warnings)


def _cfs(prometheus: PrometheusClient, ask: Callable[[str], QueryResult]) -> list[CfsSample] | None:
    periods = _rate(prometheus, "container_cpu_cfs_periods_total")
    throttled = _rate(prometheus, "container_cpu_cfs_throttled_periods_total")
    ratios = ask(f"{_EACH} ({throttled} / {periods} > 0)")
    if not ratios.series:
        return [] if ask(f"count({periods})").series else None
    usage = ask(f"{container_usage_queries(prometheus)[CPU]} and {_EACH} ({throttled} > 0)")
    cpu = {_container(labels): to_amount(CPU, value) for labels, value in usage.samples()}
    return [CfsSample(*_container(labels), ratio, cpu.get(_container(labels))) for labels, ratio in ratios.samples()]


def has_container_metrics(prometheus: PrometheusClient) -> bool:
    return bool(prometheus.query(f"count({prometheus.select('container_memory_working_set_bytes')})").series)


def container_usage_queries(prometheus: PrometheusClient, *matchers: str) -> dict[str, str]:
    memory = prometheus.select("container_memory_working_set_bytes", *_CONTAINERS, *matchers)
    cpu = _rate(prometheus, "container_cpu_usage_seconds_total", *matchers)
    return {CPU: f"{_EACH} ({cpu})", MEMORY: f"{_EACH} ({memory})"}


def _rate(prometheus: PrometheusClient, metric: str, *matchers: str) -> str:
    return f"rate({prometheus.select(metric, *_CONTAINERS, *matchers)}[{RATE_WINDOW.seconds}s])"


def sum_by_pod(promql: str) -> str:
    return f"sum by (namespace, pod) ({promql})"


def pod_key(labels: dict[str, str]) -> str:
    return f"{labels.get('namespace', '')}/{labels.get('pod', '')}"


def _container(labels: dict[str, str]) -> tuple[str, str, str]:
    return labels.get("namespace", ""), labels.get("pod", ""), labels.get("container", "")


def to_amount(resource: str, value: float) -> int:
    return round(value * UNIT) if resource == CPU else round(value) * UNIT
