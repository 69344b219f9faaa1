"""Caelus's collectors, each figure in a base unit."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ullage.model.metrics import GaugeSample
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY
from ullage.model.wording import format_amount

GIB = 1024**3
_Unit = tuple[str, float]
"""Its name, and what to multiply by."""
_CORES: _Unit = "cores", 1
_BYTES: _Unit = "bytes", GIB
_RATE: _Unit = "per second", 1
_PLAIN: _Unit = "", 1
_UNVERIFIED: _Unit = "unit unverified", 1
_FLAGS: dict[str, _Unit] = {
    **dict.fromkeys(["readKiBps", "writeKiBps"], ("bytes per second", 1024)),
    **dict.fromkeys(["recvkbps", "sentkbps"], ("bits per second", 1000)),
    "util": ("fraction", 0.01),
}
_POD = "{namespace}/{pod}"
_COLLECTED: dict[str, tuple[str, str, _Unit]] = {
    "online_job": ("online job", "{jobname} {metrics}", ("in the job's unit", 1)),
    "node_cpu_usage": ("node", "cpu used, {cpu}", _CORES),
    "node_cpu_steal": ("node", "cpu stolen, {cpu}", _CORES),
    "node_cpu_load": ("node", "load, {duration}", _PLAIN),
    "node_memory_usage": ("node", "memory used, {kind}", _BYTES),
    "node_appclass_usage": ("node", "{resource} used by {appclass} work", _BYTES),
    "node_process": ("node", "processes, {process}", _PLAIN),
    "node_disk_io_usage": ("node", "disk {disk} {flag}", _RATE),
    "node_network_usage": ("node", "network {iface} {flag}", _RATE),
    "container_cpu_usage": ("container", f"{_POD} {{container}} ({{appclass}}) cpu", _CORES),
    "container_memory_usage": ("container", f"{_POD} {{container}} ({{appclass}}) memory, {{kind}}", _BYTES),
    "container_tcp_errors": ("container", f"{_POD} {{container}} ({{appclass}}) {{kind}}", _RATE),
    "container_perf_data": ("perf", f"{_POD} {{container}} {{event}}", _UNVERIFIED),
    "container_rdt_data": ("RDT", f"{_POD} {{container}} {{event}} on cores {{cores}}", _UNVERIFIED),
    "pod_volume_request": ("disk quota", f"{_POD} {{volume}} {{name}} ({{mode}}) {{type}} allowed", _BYTES),
    "pod_volume_used": ("disk quota", f"{_POD} {{volume}} {{name}} ({{mode}}) {{type}} used", _BYTES),
}


class ColocationFigure(NamedTuple):
    section: str
    name: str
    value: float | None
    unit: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return "?"
        if self.unit == "fraction":
            return f"{self.value:.1%}"
        if self.unit.startswith("bytes"):
            size = format_amount(MEMORY, round(self.value) * UNIT)
            return f"{size}B/s" if self.unit != "bytes" else size
        if self.unit == "bits per second":
            return f"{format_amount('bits', round(self.value) * UNIT)}bit/s"
        if self.unit == "cores":
            return f"{self.value:.3g} cores"
        number = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.4g}"
        return f"{number}/s" if self.unit == "per second" else f"{number} {self.unit}".strip()


def collector_figures(gauges: Iterable[GaugeSample]) -> Iterator[ColocationFigure]:
    gauges = list(gauges)
    for metric, (section, template, unit) in _COLLECTED.items():
        found = [_figure(section, template, unit, one) for one in gauges if one.metric == f"caelus_{metric}"]
        yield from sorted(found, key=lambda figure: ("total" not in figure.name and section == "node", figure.name))


def _figure(section: str, template: str, unit: _Unit, gauge: GaugeSample) -> ColocationFigure:
    labels = dict(gauge.labels)
    if labels.get("percent") == "true":
        template, unit = f"{template}, of the machine", ("fraction", 1)
    elif labels.get("resource") == CPU:
        unit = _CORES
    elif labels.get("type") == "inodes":
        unit = "inodes", 1
    elif section == "container" and labels.get("kind") == "rss":
        labels["kind"] = "working set"  # That is what Caelus puts there.
    name, scale = _FLAGS.get(labels.get("flag", ""), unit)
    if labels.get("flag") in _FLAGS:
        labels["flag"] = re.sub("KiBps|kbps", "", labels["flag"])
    return ColocationFigure(
        section, re.sub(r"\{(\w+)\}", lambda key: labels.get(key[1], "?"), template), gauge.value * scale, name
    )
