"""Where a node's room goes when offline work shares it with services."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.figures import GIB, ColocationFigure, collector_figures
from ullage.headroom.reclaim import Reclaimable, from_katalyst
from ullage.headroom.rooms import NodeRoom
from ullage.headroom.warnings import CAELUS_COUNTERS, IN_RECENT_WINDOW, colocation_warnings, eviction_threshold
from ullage.katalyst.settings import AgentSettings
from ullage.katalyst.setup import node_settings_lookup
from ullage.model.metrics import CaelusSample, GaugeSample
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEASURED_RESOURCES, Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_age

_QOS_LEVEL = "katalyst.kubewharf.io/qos_level"


class WaterfallBar(NamedTuple):
    """A resource that is left out is unknown."""

    name: str
    meaning: str
    size: Amounts
    base: Amounts | None = None
    """What it stands on, if it is a part that is taken away and not what remains."""


class ColocationBreakdown(NamedTuple):
    source: str
    bars: Sequence[WaterfallBar]
    figures: Sequence[ColocationFigure]
    warnings: Sequence[str]


def colocation_breakdown(
    snapshot: Snapshot, room: NodeRoom, gauges: Sequence[GaugeSample], now: datetime
) -> ColocationBreakdown | None:
    if (offer := room.reclaimable) is None:
        return None
    settings = node_settings_lookup(snapshot, now)
    warnings = [trouble.summary for trouble in colocation_warnings(snapshot, room, settings)]
    if offer.source == "katalyst":
        bars, figures = _katalyst(snapshot, room, offer, settings(room.name)), _evictions(snapshot, room.name, now)
    else:
        sample = snapshot.metrics.caelus.get(room.name) if snapshot.metrics else None
        bars, figures = _waterfall(gauges, offer), _of_caelus(sample, gauges)
    return ColocationBreakdown(offer.source, list(bars), list(figures), warnings)


def _waterfall(gauges: Sequence[GaugeSample], offer: Reclaimable) -> Iterator[WaterfallBar]:
    types: dict[str, dict[str, int]] = defaultdict(dict)
    types["offline_capacity"], types["offline_allocated"] = dict(offer.offered), dict(offer.requested)
    for gauge in gauges:
        if (
            gauge.metric == "caelus_node_resource"
            and (resource := gauge.labels.get("resource", "")) in MEASURED_RESOURCES
        ):
            size = round(gauge.value * UNIT) if resource == CPU else round(gauge.value * GIB) * UNIT
            types[gauge.labels.get("type", "")][resource] = size

    def bar(name: str, meaning: str, base: Amounts | None = None) -> WaterfallBar:
        return WaterfallBar(name, meaning, types[name], base)

    free = _minus(types["offline_capacity"], types["offline_allocated"])
    yield bar("total", "the machine")
    yield bar("buffer", "kept for safety", _minus(types["total"], types["buffer"]))
    yield bar("online_predict", "what services will need", types["offline_predict"])
    yield bar("offline_predict", "what that leaves")
    cut = _minus(types["offline_predict"], types["offline_conflict"])
    yield WaterfallBar("cut", "taken back after interference", cut, types["offline_conflict"])
    yield bar("offline_conflict", "what remains after it")
    yield bar("offline_disks", "cores removed for lack of disk; YARN only", types["offline_format"])
    yield bar("offline_format", "after silence, closure or rounding")
    yield bar("offline_capacity", "offered to offline work")
    yield bar("offline_allocated", "requested by it", free)
    yield WaterfallBar("free", "left for more", free)


def _minus(amounts: Amounts, others: Amounts) -> Amounts:
    return {name: size - others[name] for name, size in amounts.items() if name in others}


def _of_caelus(sample: CaelusSample | None, gauges: Sequence[GaugeSample]) -> Iterator[ColocationFigure]:
    for counter, noun in CAELUS_COUNTERS.items():
        own = [one for one in sample.incidents if one.counter == counter] if sample and sample.incidents else []
        yield from (
            ColocationFigure("counter", f"{noun}s {IN_RECENT_WINDOW}: {one.subject}".rstrip(": "), one.times)
            for one in own
        )
        if not own:
            yield ColocationFigure(
                "counter", f"{noun}s {IN_RECENT_WINDOW}", 0 if sample and sample.incidents is not None else None
            )
    disabled = next((one.value for one in gauges if one.metric == "caelus_node_schedule_disabled"), None)
    yield ColocationFigure("state", "schedule disabled", disabled)
    yield from collector_figures(gauges)


def _katalyst(
    snapshot: Snapshot, room: NodeRoom, offer: Reclaimable, settings: AgentSettings | None
) -> Iterator[WaterfallBar]:
    record, left = snapshot.katalyst[room.name], {name: room.allocatable.get(name, 0) for name in MEASURED_RESOURCES}
    yield WaterfallBar("allocatable", "the node", left)
    levels, whence = (record.usage, "Katalyst") if record.usage else (_usage_by_level(snapshot, room.name), "its pods")
    for level, used in sorted(levels.items(), key=lambda pair: (pair[0] == "reclaimed_cores", pair[0])):
        left = dict(_minus(left, used))
        yield WaterfallBar(level, f"used, as measured by {whence}", used, left)
    if not levels:
        yield WaterfallBar("used", "by QoS level: nothing measures it", {})
    yield WaterfallBar("offered", "to reclaimed pods", offer.offered)
    for name, offered in sorted(record.numa.items(), key=lambda pair: (len(pair[0]), pair[0])):
        yield WaterfallBar(f"  NUMA {name}", "offered there", from_katalyst(offered))
    yield WaterfallBar("requested", "by reclaimed pods", offer.requested, offer.free)
    yield WaterfallBar("free", "left for more", offer.free)
    edges = {name: eviction_threshold(offer, settings.reclaim, name) for name in offer.offered} if settings else {}
    yield WaterfallBar(
        "evicts above", "requests at which eviction starts" if settings else "the agent's flags are unknown", edges
    )


def _usage_by_level(snapshot: Snapshot, node: str) -> dict[str, Amounts]:
    measured, levels = snapshot.metrics.pods if snapshot.metrics else {}, defaultdict(list)
    for key, pod in snapshot.by_node.group(node).items():
        if key in measured:
            levels[pod.annotations.get(_QOS_LEVEL, "shared_cores")].append(measured[key])
    return {level: total(used) for level, used in levels.items()}


def _evictions(snapshot: Snapshot, node: str, now: datetime) -> Iterator[ColocationFigure]:
    evictions = snapshot.metrics.evictions.get(node) if snapshot.metrics else None
    if evictions is None:
        yield ColocationFigure("evictions", "unknown: Prometheus does not scrape this node's agent", None)
        return
    yield ColocationFigure("evictions", IN_RECENT_WINDOW, sum(one.succeeded for one in evictions))
    for one in evictions:
        what = f"{format_age(now - one.time)} ago: {one.pod}, by {one.plugin}"
        yield ColocationFigure("evicted" if one.succeeded else "failed", what, 1)
