"""Katalyst's series. Each shows only in the first scrape after it was written, and none names its node."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from ullage.errors import UllageError
from ullage.model.metrics import RECENT_WINDOW, KatalystEviction
from ullage.model.node import Node
from ullage.model.record import Labels
from ullage.sources.prometheus.client import PrometheusClient, QueryResult, parse_finite
from ullage.sources.prometheus.targets import NODE_LABELS, instance_host, match_any, nodes_by_name_or_address
from ullage.sources.source import NodeSampler, ReclaimPools

_BY = ", ".join(("instance", *NODE_LABELS))
_MAX_POINTS = 10_000
"""Prometheus refuses a range of over 11,000."""


def agents_query(prometheus: PrometheusClient) -> str:
    """Only to learn which agents are scraped: its value is smoothed already, and no use for a replay."""
    reports = prometheus.select("headroom_report_result", 'resourceName="cpu"')
    return f"group by ({_BY}) (last_over_time({reports}[5m]))"


def evictions_query(prometheus: PrometheusClient) -> str:
    """It is a gauge of 1 with a series for each attempt, so its samples are wanted and never its rate."""
    return prometheus.select("kill_pod", 'pod_name!=""') + f"[{RECENT_WINDOW.seconds}s]"


def evictions_by_node(
    agents: QueryResult, kills: QueryResult | None, nodes: Mapping[str, Node]
) -> dict[str, list[KatalystEviction]]:
    if kills is None:
        return {}
    names, found = (
        nodes_by_name_or_address(nodes),
        defaultdict[str | None, dict[tuple[str, bool], KatalystEviction]](dict),
    )
    for series in sorted(kills.series, key=lambda series: series.values[-1:]):
        labels, time = series.metric, datetime.fromtimestamp(series.values[-1][0], UTC)
        pod, succeeded = f"{labels.get('pod_ns', '')}/{labels['pod_name']}", labels.get("state") == "succeeded"
        found[_node_of(labels, names)][pod, succeeded] = KatalystEviction(
            time, pod, labels.get("plugin_name", ""), succeeded
        )
    scraped = {*(_node_of(series.metric, names) for series in agents.series), *found}
    return {node: sorted(found[node].values(), key=lambda one: one.time, reverse=True) for node in scraped if node}


def reclaim_pools(
    prometheus: PrometheusClient,
    nodes: Mapping[str, Node],
    now: datetime,
    span: timedelta,
    step: int,
    choose: NodeSampler,
) -> ReclaimPools:
    def sizes(*matchers: str) -> str:
        pool = prometheus.select("cpu_advisor_pool_size", 'name="reclaim"', *matchers)
        return f"sum by ({_BY}) (max by ({_BY}, numa_id, overlap) (last_over_time({pool}[2m])))"

    names = nodes_by_name_or_address(nodes)
    targets = {node: one.metric for one in prometheus.query(sizes()).series if (node := _node_of(one.metric, names))}
    if not targets:
        raise UllageError(
            "it has no cpu_advisor_pool_size series of these nodes; the agents' port 9316 must be scraped"
        )
    chosen, end = choose(targets), now.replace(microsecond=0)
    narrowing = match_any("instance", (targets[node].get("instance", "") for node in chosen))
    step = max(step, -(-int(span.total_seconds()) // _MAX_POINTS))
    pools: dict[str, dict[float, float]] = defaultdict(dict)
    for series in prometheus.query_range(sizes(narrowing), end - span, end, step).series:
        if (node := _node_of(series.metric, names)) and node in chosen:
            pools[node] |= {time: cores for time, text in series.values if (cores := parse_finite(text)) is not None}
    return {node: dict(sorted(cores.items())) for node, cores in pools.items() if cores}, len(targets)


def _node_of(labels: Labels, names: Mapping[str, str]) -> str | None:
    return next(
        (
            names[clue]
            for clue in (*(labels.get(name, "") for name in NODE_LABELS), instance_host(labels))
            if clue in names
        ),
        None,
    )
