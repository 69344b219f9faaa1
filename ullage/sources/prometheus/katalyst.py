"""Queries the metrics of Katalyst's agents: the pods that they evicted, and the size of the reclaim pool.

These metrics are unusual in two ways. A series appears only in the first scrape after the agent wrote it. And no
series names its node, so the node is found from the labels of the scrape target.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from ullage.errors import UllageError
from ullage.model.metrics import RECENT_WINDOW, KatalystEviction
from ullage.model.node import Node
from ullage.model.record import Labels
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.replies import PrometheusSeries, QueryResult, parse_finite
from ullage.sources.prometheus.targets import NODE_LABELS, instance_host, match_any, nodes_by_name_or_address
from ullage.sources.source import NodeSampler, ReclaimPools

_TARGET_LABELS = ", ".join(("instance", *NODE_LABELS))
_MAX_POINTS = 10_000
"""Prometheus refuses a range query with more than 11,000 points."""


def agents_query(prometheus: PrometheusClient) -> str:
    """Return a query for which agents are scraped. The metric's value is already smoothed, so it is not used."""
    reports = prometheus.select("headroom_report_result", 'resourceName="cpu"')
    return f"group by ({_TARGET_LABELS}) (last_over_time({reports}[{prometheus.rate_window.seconds}s]))"


def evictions_query(prometheus: PrometheusClient) -> str:
    """Return a query for recent evictions. Each attempt is a series whose value is 1, so a rate would be zero."""
    return prometheus.select("kill_pod", 'pod_name!=""') + f"[{RECENT_WINDOW.seconds}s]"


def evictions_by_node(
    agents: QueryResult, evictions: QueryResult | None, nodes: Mapping[str, Node]
) -> dict[str, list[KatalystEviction]]:
    """Return each node's evictions, the latest first. A node whose agent is not scraped is left out."""
    if evictions is None:
        return {}
    node_names = nodes_by_name_or_address(nodes)
    by_node: dict[str, dict[tuple[str, bool], KatalystEviction]] = {}
    for series in agents.series:
        if node := _find_node(series.metric, node_names):
            by_node[node] = {}
    # The oldest come first, so that the latest attempt with the same pod and outcome is the one that is kept.
    for series in sorted(evictions.series, key=_last_timestamp):
        if node := _find_node(series.metric, node_names):
            eviction = _decode_eviction(series)
            by_node.setdefault(node, {})[eviction.pod, eviction.succeeded] = eviction
    return {
        node: sorted(attempts.values(), key=lambda eviction: eviction.time, reverse=True)
        for node, attempts in by_node.items()
    }


def _last_timestamp(series: PrometheusSeries) -> float:
    timestamp, _ = series.values[-1]
    return timestamp


def _decode_eviction(series: PrometheusSeries) -> KatalystEviction:
    labels = series.metric
    return KatalystEviction(
        time=datetime.fromtimestamp(_last_timestamp(series), UTC),
        pod=f"{labels.get('pod_ns', '')}/{labels['pod_name']}",
        plugin=labels.get("plugin_name", ""),
        succeeded=labels.get("state") == "succeeded",
    )


def reclaim_pools(
    prometheus: PrometheusClient,
    nodes: Mapping[str, Node],
    now: datetime,
    span: timedelta,
    step: int,
    choose: NodeSampler,
) -> ReclaimPools:
    """Return the cores in the reclaim pool of the nodes that `choose` picks, every `step` seconds over `span`."""
    node_names = nodes_by_name_or_address(nodes)
    instances = {}
    for series in prometheus.query(_pool_size_query(prometheus)).series:
        if node := _find_node(series.metric, node_names):
            instances[node] = series.metric.get("instance", "")
    if not instances:
        raise UllageError(
            "these nodes have no cpu_advisor_pool_size series; Prometheus must scrape port 9316 of the agents"
        )

    chosen = choose(instances)
    promql = _pool_size_query(prometheus, match_any("instance", (instances[node] for node in chosen)))
    end = now.replace(microsecond=0)
    step = max(step, math.ceil(span.total_seconds() / _MAX_POINTS))
    pools: dict[str, dict[float, float]] = defaultdict(dict)
    for series in prometheus.query_range(promql, end - span, end, step).series:
        node = _find_node(series.metric, node_names)
        if node is None or node not in chosen:
            continue
        for timestamp, text in series.values:
            cores = parse_finite(text)
            if cores is not None:
                pools[node][timestamp] = cores
    return {node: dict(sorted(sizes.items())) for node, sizes in pools.items()}, len(instances)


def _pool_size_query(prometheus: PrometheusClient, *matchers: str) -> str:
    pool = prometheus.select("cpu_advisor_pool_size", 'name="reclaim"', *matchers)
    return f"sum by ({_TARGET_LABELS}) (max by ({_TARGET_LABELS}, numa_id, overlap) (last_over_time({pool}[2m])))"


def _find_node(labels: Labels, node_names: Mapping[str, str]) -> str | None:
    candidates = [*(labels.get(name, "") for name in NODE_LABELS), instance_host(labels)]
    return next((node_names[candidate] for candidate in candidates if candidate in node_names), None)
