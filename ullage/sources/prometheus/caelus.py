"""Queries the metrics of Caelus, a daemon that lends a node's unused resources to offline (batch) pods.

Caelus's `node` label is the address that it listens on, not the node's name, so series must be matched to nodes.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ullage.model.metrics import RECENT_WINDOW, CaelusIncident, CaelusSample, GaugeSample
from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.record import Labels
from ullage.model.resources import CPU, MEMORY
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.replies import QueryResult
from ullage.sources.prometheus.settings import promql_string
from ullage.sources.prometheus.targets import exporter_label, instance_host, nodes_by_name_or_address

_TARGET_LABELS = ("exported_node", "node", "instance")
_BY_TARGET = ", ".join(_TARGET_LABELS)
_DEFAULT_BIND_ADDRESSES = ("0.0.0.0", "127.0.0.1", "::")
_GIB = 1024**3
_INCIDENT_COUNTERS = ("interference", "kill", "slo_not_met", "alarm")
_LOOKBACK_SECONDS = 600
"""How far before the window to look, to learn whether a counter is new."""
_EXPORTER_LABELS = (
    "resource",
    "type",
    "jobname",
    "metrics",
    "cpu",
    "duration",
    "kind",
    "disk",
    "flag",
    "iface",
    "process",
    "appclass",
    "percent",
    "namespace",
    "pod",
    "container",
    "event",
    "cores",
    "volume",
    "name",
    "mode",
)
"""The labels that Caelus itself sets. Any others come from the scrape configuration."""


def offline_resources_query(prometheus: PrometheusClient) -> str:
    """Return a query for what each node offers to offline pods, what they hold, and whether they may be scheduled."""
    resources = prometheus.select_latest("caelus_node_resource", 'type=~"offline_capacity|offline_allocated"')
    disabled = prometheus.select_latest("caelus_node_schedule_disabled")
    return f"max by ({_BY_TARGET}, resource, type) ({resources}) or max by ({_BY_TARGET}) ({disabled})"


def incidents_query(prometheus: PrometheusClient) -> str:
    """Return a query for how much each of Caelus's incident counters has grown recently.

    A counter does not exist until its first incident, so `increase` misses that one. The query therefore adds the
    counter's first value if the counter is new: it did not exist before the window, and it has fewer samples than
    its daemon has scrapes.

    `increase` is used only for a counter that was reset. Prometheus extrapolates it, and VictoriaMetrics takes every
    series to have started from zero, while the difference of two samples is the same in both.
    """
    window = RECENT_WINDOW.seconds
    longer_window = window + _LOOKBACK_SECONDS
    per_counter = f"max by ({_BY_TARGET}, type, app, exported_app)"
    daemon = prometheus.select("caelus_node_resource", 'type="offline_capacity"', 'resource="cpu"')
    scrapes = f"max by ({_BY_TARGET}) (count_over_time({daemon}[{longer_window}s]))"

    def growth_query(name: str) -> str:
        counter = prometheus.select(f"caelus_{name}_counter")
        first_value = f"{per_counter} (min_over_time({counter}[{window}s]))"
        samples = f"{per_counter} (count_over_time({counter}[{longer_window}s]))"
        is_younger = f"{samples} < on ({_BY_TARGET}) group_left {scrapes}"
        existed_before = f"{per_counter} (last_over_time({counter}[{_LOOKBACK_SECONDS}s] offset {window}s))"
        zero = f"0 * {first_value}"
        first_value_if_new = f"(({first_value} and ({is_younger}) unless {existed_before}) or {zero})"
        recent = f"{counter}[{window}s]"
        increase_with_resets = f"{per_counter} (increase({recent}) and resets({recent}) > 0)"
        difference = f"{per_counter} (max_over_time({recent}) - min_over_time({recent}))"
        increase = f"({increase_with_resets} or {difference})"
        return f'label_replace(round({increase} + {first_value_if_new}) > 0, "counter", "{name}", "", "")'

    return " or ".join(growth_query(name) for name in _INCIDENT_COUNTERS)


class _NodeMatcher:
    """Finds the node that one of Caelus's series comes from."""

    def __init__(self, nodes: Mapping[str, Node], all_labels: Iterable[Labels]) -> None:
        self._node_names = nodes_by_name_or_address(nodes)
        self._hosts_by_bind_address: dict[str, set[str]] = defaultdict(set)
        for labels in all_labels:
            self._hosts_by_bind_address[exporter_label(labels, "node")].add(instance_host(labels))

    def find_node(self, labels: Labels) -> str | None:
        bind_address = exporter_label(labels, "node")
        candidates = [name for name in (bind_address, labels.get("node")) if name not in _DEFAULT_BIND_ADDRESSES]
        candidates.append(instance_host(labels))
        if len(self._hosts_by_bind_address[bind_address]) == 1:
            candidates.append(bind_address)  # Even a default address identifies the node, if only one daemon uses it.
        return next((self._node_names[name] for name in candidates if name in self._node_names), None)


def caelus_by_node(
    resources: QueryResult, incidents: QueryResult | None, nodes: Mapping[str, Node]
) -> tuple[dict[str, CaelusSample], int]:
    """Return what Caelus reports on each node, and the number of series that match no node."""
    samples = list(resources.samples())
    if not samples:
        return {}, 0
    matcher = _NodeMatcher(nodes, (labels for labels, _ in samples))
    amounts: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    """By node, `type` label and resource."""
    scheduling_disabled = {}
    targets = {}
    unmatched = 0
    for labels, value in samples:
        node = matcher.find_node(labels)
        resource = labels.get("resource", "")
        if node is None:
            unmatched += 1
        elif "type" not in labels:
            scheduling_disabled[node] = bool(value)
        elif resource in (CPU, MEMORY):
            amounts[node].setdefault(labels["type"], {})[resource] = _to_amount(resource, value)
            targets[node] = {name: labels[name] for name in _TARGET_LABELS if name in labels}

    incidents_by_node = _incidents_by_node(incidents, matcher) if incidents else None
    by_node = {}
    for node, by_type in amounts.items():
        if "offline_capacity" in by_type:
            by_node[node] = CaelusSample(
                offered=by_type["offline_capacity"],
                requested=by_type.get("offline_allocated", {}),
                closed=scheduling_disabled.get(node, False),
                incidents=None if incidents_by_node is None else incidents_by_node.get(node, []),
                target=targets[node],
            )
    return by_node, unmatched


def _to_amount(resource: str, value: float) -> int:
    """Convert Caelus's units, which are cores and GiB, to thousandths of cores and bytes."""
    return round(value * UNIT) if resource == CPU else round(value * _GIB) * UNIT


def _incidents_by_node(incidents: QueryResult, matcher: _NodeMatcher) -> dict[str | None, list[CaelusIncident]]:
    by_node = defaultdict(list)
    for labels, times in incidents.samples():
        counter = labels.get("counter", "")
        subject = exporter_label(labels, "app") if counter == "slo_not_met" else labels.get("type", "")
        by_node[matcher.find_node(labels)].append(CaelusIncident(counter, subject, int(times)))
    return by_node


def query_gauges(prometheus: PrometheusClient, target: Labels) -> list[GaugeSample]:
    """Return all the metrics that one daemon exports. `target` has the labels of its scrape target."""
    # Perf and RDT series have no `node` label, so `instance` alone matches more of them.
    if "instance" in target:
        target = {"instance": target["instance"]}
    matchers = [f"{name}={promql_string(value)}" for name, value in target.items()]
    gauges = {}
    for labels, value in prometheus.query(prometheus.select("", '__name__=~"caelus_.+"', *matchers)).samples():
        own_labels = {name: text for name in _EXPORTER_LABELS if (text := exporter_label(labels, name))}
        metric = labels.get("__name__", "")
        gauges[metric, *own_labels.items()] = GaugeSample(metric, own_labels, value)
    return list(gauges.values())
