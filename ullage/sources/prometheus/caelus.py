"""Caelus's series. Its `node` label is the address that it listens on, not a name."""

from collections import defaultdict
from collections.abc import Mapping

from ullage.model.metrics import RECENT_WINDOW, CaelusIncident, CaelusSample, GaugeSample
from ullage.model.node import Node
from ullage.model.quantity import UNIT
from ullage.model.record import Labels
from ullage.model.resources import CPU, MEMORY
from ullage.sources.prometheus.client import PrometheusClient, QueryResult
from ullage.sources.prometheus.settings import promql_string
from ullage.sources.prometheus.targets import exporter_label, instance_host, nodes_by_name_or_address

_TARGET = ("exported_node", "node", "instance")
_BY = ", ".join(_TARGET)
_DEFAULT_BINDS = ("0.0.0.0", "127.0.0.1", "::")
_GIB = 1024**3
_COUNTERS = ("interference", "kill", "slo_not_met", "alarm")
_MARGIN = 600
_OWN_LABELS = [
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
]


def offline_resources_query(prometheus: PrometheusClient) -> str:
    room = prometheus.select("caelus_node_resource", 'type=~"offline_capacity|offline_allocated"')
    closed = prometheus.select("caelus_node_schedule_disabled")
    return f"max by ({_BY}, resource, type) ({room}) or max by ({_BY}) ({closed})"


def incidents_query(prometheus: PrometheusClient) -> str:
    """A counter does not exist until its first event, which `increase` therefore misses.

    So its first value counts too, if it is new: not there before the span, and scraped less often than its daemon.
    """
    span, each = RECENT_WINDOW.seconds, f"max by ({_BY}, type, app, exported_app)"
    daemon = prometheus.select("caelus_node_resource", 'type="offline_capacity"', 'resource="cpu"')
    scrapes = f"max by ({_BY}) (count_over_time({daemon}[{span + _MARGIN}s]))"

    def recent(name: str) -> str:
        counter = prometheus.select(f"caelus_{name}_counter")
        first = f"{each} (min_over_time({counter}[{span}s]))"
        younger = f"{each} (count_over_time({counter}[{span + _MARGIN}s])) < on ({_BY}) group_left {scrapes}"
        new = f"({first} and ({younger}) unless {each} (last_over_time({counter}[{_MARGIN}s] offset {span}s)))"
        grown = f"({each} (increase({counter}[{span}s])) or 0 * {first})"
        return f'label_replace(round({grown} + ({new} or 0 * {first})) > 0, "counter", "{name}", "", "")'

    return " or ".join(map(recent, _COUNTERS))


def caelus_by_node(
    room: QueryResult, incidents: QueryResult | None, nodes: Mapping[str, Node]
) -> tuple[dict[str, CaelusSample], int]:
    """Also gives the number of series that belong to no node."""
    samples = list(room.samples())
    names = nodes_by_name_or_address(nodes) if samples else {}
    hosts_bearing = defaultdict(set)
    for labels, _ in samples:
        hosts_bearing[exporter_label(labels, "node")].add(instance_host(labels))

    def node_of(labels: Labels) -> str | None:
        own = exporter_label(labels, "node")
        clues = [clue for clue in (own, labels.get("node")) if clue not in _DEFAULT_BINDS] + [instance_host(labels)]
        if len(hosts_bearing[own]) == 1:
            clues.append(own)  # Even a default address tells the node, if only one daemon has it.
        return next((names[clue] for clue in clues if clue in names), None)

    figures: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    closed, targets, unmatched = {}, {}, 0
    for labels, value in samples:
        if (node := node_of(labels)) is None:
            unmatched += 1
        elif "type" not in labels:
            closed[node] = bool(value)
        elif (resource := labels.get("resource")) in (CPU, MEMORY):
            amount = round(value * UNIT) if resource == CPU else round(value * _GIB) * UNIT
            figures[node][labels["type"]][str(resource)] = amount
            targets[node] = {name: labels[name] for name in _TARGET if name in labels}
    happened = defaultdict(list)
    for labels, times in incidents.samples() if incidents else ():
        counter = labels.get("counter", "")
        subject = exporter_label(labels, "app") if counter == "slo_not_met" else labels.get("type", "")
        happened[node_of(labels)].append(CaelusIncident(counter, subject, int(times)))
    return {
        node: CaelusSample(
            dict(types["offline_capacity"]),
            dict(types["offline_allocated"]),
            closed.get(node, False),
            happened[node] if incidents else None,
            targets[node],
        )
        for node, types in figures.items()
        if "offline_capacity" in types
    }, unmatched


def query_gauges(prometheus: PrometheusClient, target: Labels) -> list[GaugeSample]:
    """All that one daemon exports. Perf and RDT series have no `node`, so `instance` is the better handle."""
    handles = {"instance": target["instance"]} if "instance" in target else target
    matchers = (f"{name}={promql_string(value)}" for name, value in handles.items())
    found = {}
    for labels, value in prometheus.query(prometheus.select("", '__name__=~"caelus_.+"', *matchers)).samples():
        own = {name: text for name in _OWN_LABELS if (text := exporter_label(labels, name))}
        metric = labels.get("__name__", "")
        found[metric, *own.items()] = GaugeSample(metric, own, value)
    return list(found.values())
