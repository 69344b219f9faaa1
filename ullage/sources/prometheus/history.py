"""The past of one node or one quota, for its page."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from ullage.model.metrics import PROMETHEUS, UsageHistory
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.quota import Quota
from ullage.model.resources import CPU, MEMORY
from ullage.quota.kinds import AAQ_QUOTA, RESOURCE_QUOTA
from ullage.sources.prometheus.client import PrometheusClient, parse_finite
from ullage.sources.prometheus.queries import container_usage_queries, pod_key, sum_by_pod, to_amount
from ullage.sources.prometheus.settings import promql_string
from ullage.sources.prometheus.targets import match_any

NODE_SPAN = timedelta(hours=1)
QUOTA_SPAN = timedelta(hours=6)
STEPS = 120
_NAMES_PER_QUERY = 80
"""Keeps a URL within the 8 kB that proxies commonly allow."""
_QUOTA_METRICS: dict[str, str] = {
    RESOURCE_QUOTA: "kube_resourcequota",
    AAQ_QUOTA: "kube_application_aware_resourcequota",
}


def node_history(prometheus: PrometheusClient, pods: Collection[Pod], now: datetime) -> UsageHistory:
    """What the pods now on a node have used. Pods that have left it are not in the sum."""
    series: dict[str, list[int | None]] = {resource: [None] * (STEPS + 1) for resource in (CPU, MEMORY)}
    # A StatefulSet's pod may have borne the same name on another node, before it started here.
    since = {pod.key: pod.started.timestamp() if pod.started else 0 for pod in pods}
    names = sorted({pod.name for pod in pods})
    for at in range(0, len(names), _NAMES_PER_QUERY):
        for resource, promql in container_usage_queries(
            prometheus, match_any("pod", names[at : at + _NAMES_PER_QUERY])
        ).items():
            for labels, step, moment, value in _samples(prometheus, sum_by_pod(promql), now, NODE_SPAN):
                if moment >= since.get(pod_key(labels), float("inf")):
                    series[resource][step] = (series[resource][step] or 0) + to_amount(resource, value)
    return UsageHistory(PROMETHEUS, NODE_SPAN, series)


def quota_history(prometheus: PrometheusClient, quota: Quota, now: datetime) -> UsageHistory | None:
    """From kube-state-metrics or AAQ's controller. Neither exports a cluster-wide quota."""
    if quota.kind not in _QUOTA_METRICS:
        return None
    # Prometheus renames the exporter's label when the scrape target has a namespace of its own.
    namespace, named = promql_string(quota.namespace), f"resourcequota={promql_string(quota.name)}"
    places = ((f"exported_namespace={namespace}",), (f"namespace={namespace}", 'exported_namespace=""'))
    found = " or ".join(prometheus.select(_QUOTA_METRICS[quota.kind], 'type="used"', named, *place) for place in places)
    series: dict[str, list[int | None]] = {}
    for labels, step, _, value in _samples(prometheus, f"max by (resource) ({found})", now, QUOTA_SPAN):
        series.setdefault(labels.get("resource", ""), [None] * (STEPS + 1))[step] = round(value * UNIT)
    return UsageHistory(PROMETHEUS, QUOTA_SPAN, series) if series else None


def _samples(
    prometheus: PrometheusClient, promql: str, now: datetime, span: timedelta
) -> Iterator[tuple[dict[str, str], int, float, float]]:
    """Each known value, with its labels, its step and its time."""
    end, seconds = now.replace(microsecond=0), span.seconds // STEPS
    for found in prometheus.query_range(promql, end - span, end, seconds).series:
        for moment, text in found.values:
            step = round((moment - (end - span).timestamp()) / seconds)
            if 0 <= step <= STEPS and (value := parse_finite(text)) is not None:
                yield found.metric, step, moment, value
