"""Turns the Prometheus series of Caelus's collectors into named figures in base units, such as bytes or cores."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ullage.model.metrics import GaugeSample
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY
from ullage.model.wording import format_amount

GIB = 1024**3


class ColocationFigure(NamedTuple):
    """One measurement on a node's colocation page. Its text form is the value with its unit."""

    section: str
    name: str
    value: float | None
    """None if it is not known."""
    unit: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return "?"
        match self.unit:
            case "fraction":
                return f"{self.value:.1%}"
            case "bytes":
                return format_amount(MEMORY, round(self.value) * UNIT)
            case "bytes per second":
                return f"{format_amount(MEMORY, round(self.value) * UNIT)}B/s"
            case "bits per second":
                return f"{format_amount('bits', round(self.value) * UNIT)}bit/s"
            case "cores":
                return f"{self.value:.3g} cores"
        number = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.4g}"
        if self.unit == "per second":
            return f"{number}/s"
        return f"{number} {self.unit}".strip()


class _Unit(NamedTuple):
    name: str
    factor: float = 1
    """What Caelus's value is multiplied by to be in this unit."""


class _Series(NamedTuple):
    """How to show the series of one metric."""

    section: str
    template: str
    """The figure's name, with the names of labels in braces."""
    unit: _Unit


_CORES = _Unit("cores")
_BYTES = _Unit("bytes", GIB)
_RATE = _Unit("per second")
_NO_UNIT = _Unit("")
_UNVERIFIED = _Unit("unit unverified")

_UNIT_BY_FLAG = {
    "readKiBps": _Unit("bytes per second", 1024),
    "writeKiBps": _Unit("bytes per second", 1024),
    "recvkbps": _Unit("bits per second", 1000),
    "sentkbps": _Unit("bits per second", 1000),
    "util": _Unit("fraction", 0.01),
}
"""For disks and networks, the `flag` label says what a series measures, and so decides its unit."""

_CONTAINER = "{namespace}/{pod} {container}"
_VOLUME = "{namespace}/{pod} {volume} {name} ({mode}) {type}"
_SERIES_BY_METRIC = {
    "caelus_online_job": _Series("online job", "{jobname} {metrics}", _Unit("in the job's unit")),
    "caelus_node_cpu_usage": _Series("node", "cpu used, {cpu}", _CORES),
    "caelus_node_cpu_steal": _Series("node", "cpu stolen, {cpu}", _CORES),
    "caelus_node_cpu_load": _Series("node", "load, {duration}", _NO_UNIT),
    "caelus_node_memory_usage": _Series("node", "memory used, {kind}", _BYTES),
    "caelus_node_appclass_usage": _Series("node", "{resource} used by {appclass} work", _BYTES),
    "caelus_node_process": _Series("node", "processes, {process}", _NO_UNIT),
    "caelus_node_disk_io_usage": _Series("node", "disk {disk} {flag}", _RATE),
    "caelus_node_network_usage": _Series("node", "network {iface} {flag}", _RATE),
    "caelus_container_cpu_usage": _Series("container", _CONTAINER + " ({appclass}) cpu", _CORES),
    "caelus_container_memory_usage": _Series("container", _CONTAINER + " ({appclass}) memory, {kind}", _BYTES),
    "caelus_container_tcp_errors": _Series("container", _CONTAINER + " ({appclass}) {kind}", _RATE),
    "caelus_container_perf_data": _Series("perf", _CONTAINER + " {event}", _UNVERIFIED),
    "caelus_container_rdt_data": _Series("RDT", _CONTAINER + " {event} on cores {cores}", _UNVERIFIED),
    "caelus_pod_volume_request": _Series("disk quota", _VOLUME + " allowed", _BYTES),
    "caelus_pod_volume_used": _Series("disk quota", _VOLUME + " used", _BYTES),
}
"""The metrics that are shown, in the order in which they are shown."""


def collector_figures(gauges: Iterable[GaugeSample]) -> Iterator[ColocationFigure]:
    """Yield a figure for each gauge that comes from one of Caelus's collectors. Other gauges are ignored."""
    gauges = list(gauges)
    for metric, series in _SERIES_BY_METRIC.items():
        figures = [_to_figure(series, gauge) for gauge in gauges if gauge.metric == metric]
        yield from sorted(figures, key=_node_totals_first)


def _node_totals_first(figure: ColocationFigure) -> tuple[bool, str]:
    is_node_detail = figure.section == "node" and "total" not in figure.name
    return is_node_detail, figure.name


def _to_figure(series: _Series, gauge: GaugeSample) -> ColocationFigure:
    labels = dict(gauge.labels)
    template = series.template
    unit = series.unit
    if labels.get("percent") == "true":
        template += ", of the machine"
        unit = _Unit("fraction")
    elif labels.get("resource") == CPU:
        unit = _CORES
    elif labels.get("type") == "inodes":
        unit = _Unit("inodes")
    elif series.section == "container" and labels.get("kind") == "rss":
        labels["kind"] = "working set"  # Caelus reports a container's working set under the name `rss`.
    if labels.get("flag") in _UNIT_BY_FLAG:
        unit = _UNIT_BY_FLAG[labels["flag"]]
        labels["flag"] = re.sub("KiBps|kbps", "", labels["flag"])
    name = re.sub(r"\{(\w+)\}", lambda placeholder: labels.get(placeholder[1], "?"), template)
    return ColocationFigure(series.section, name, gauge.value * unit.factor, unit.name)
