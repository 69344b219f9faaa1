"""Where a node's room goes when offline work shares it with services."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.figures import GIB, Figure, collected
from ullage.headroom.reclaim import Reclaimable, from_katalyst
from ullage.headroom.rooms import NodeRoom
from ullage.headroom.troubles import COUNTERS, LATELY, eviction_edge, troubles
from ullage.katalyst.settings import Settings
from ullage.katalyst.setup import in_force
from ullage.model.metrics import CaelusSample, Gauge
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEASURED, Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.wording import age

_QOS_LEVEL = "katalyst.kubewharf.io/qos_level"


class Bar(NamedTuple):
    """A resource that is left out is unknown."""

    name: str
    meaning: str
    size: Amounts
    base: Amounts | None = None
    """What it stands on, if it is a part that is taken away and not what remains."""


class Colocation(NamedTuple):
    source: str
    bars: Sequence[Bar]
    figures: Sequence[Figure]
    warnings: Sequence[str]


def colocation(snapshot: Snapshot, room: NodeRoom, gauges: Sequence[Gauge], now: datetime) -> Colocation | None:
    if (offer := room.reclaimable) is None:
        return None
    settings = in_force(snapshot, now)
    warnings = [trouble.summary for trouble in troubles(snapshot, room, settings)]
    if offer.source == "katalyst":
        bars, figures = _katalyst(snapshot, room, offer, settings(room.name)), _evictions(snapshot, room.name, now)
    else:
        sample = snapshot.metrics.caelus.get(room.name) if snapshot.metrics else None
        bars, figures = _waterfall(gauges, offer), _of_caelus(sample, gauges)
    return Colocation(offer.source, list(bars), list(figures), warnings)


def _waterfall(gauges: Sequence[Gauge], offer: Reclaimable) -> Iterator[Bar]:
    types: dict[str, dict[str, int]] = defaultdict(dict)
    types["offline_capacity"], types["offline_allocated"] = dict(offer.offered), dict(offer.requested)
    for gauge in gauges:
        if gauge.metric == "caelus_node_resource" and (resource := gauge.labels.get("resource", "")) in MEASURED:
            size = round(gauge.value * UNIT) if resource == CPU else round(gauge.value * GIB) * UNIT
            types[gauge.labels.get("type", "")][resource] = size

    def bar(name: str, meaning: str, base: Amounts | None = None) -> Bar:
        return Bar(name, meaning, types[name], base)

    free = _minus(types["offline_capacity"], types["offline_allocated"])
    yield bar("total", "the machine")
    yield bar("buffer", "kept for safety", _minus(types["total"], types["buffer"]))
    yield bar("online_predict", "what services will need", types["offline_predict"])
    yield bar("offline_predict", "what that leaves")
    cut = _minus(types["offline_predict"], types["offline_conflict"])
    yield Bar("cut", "taken back after interference", cut, types["offline_conflict"])
    yield bar("offline_conflict", "what remains after it")
    yield bar("offline_disks", "cores removed for lack of disk; YARN only", types["offline_format"])
    yield bar("offline_format", "after silence, closure or rounding")
    yield bar("offline_capacity", "offered to offline work")
    yield bar("offline_allocated", "requested by it", free)
    yield Bar("free", "left for more", free)


def _minus(amounts: Amounts, others: Amounts) -> Amounts:
    return {name: size - others[name] for name, size in amounts.items() if name in others}


def _of_caelus(sample: CaelusSample | None, gauges: Sequence[Gauge]) -> Iterator[Figure]:
    for counter, noun in COUNTERS.items():
        own = [one for one in sample.incidents if one.counter == counter] if sample and sample.incidents else []
        yield from (Figure("counter", f"{noun}s {LATELY}: {one.subject}".rstrip(": "), one.times) for one in own)
        if not own:
            yield Figure("counter", f"{noun}s {LATELY}", 0 if sample and sample.incidents is not None else None)
    disabled = next((one.value for one in gauges if one.metric == "caelus_node_schedule_disabled"), None)
    yield Figure("state", "schedule disabled", disabled)
    yield from collected(gauges)


def _katalyst(snapshot: Snapshot, room: NodeRoom, offer: Reclaimable, settings: Settings | None) -> Iterator[Bar]:
    record, left = snapshot.katalyst[room.name], {name: room.allocatable.get(name, 0) for name in MEASURED}
    yield Bar("allocatable", "the node", left)
    levels, whence = (record.usage, "Katalyst") if record.usage else (_usage_by_level(snapshot, room.name), "its pods")
    for level, used in sorted(levels.items(), key=lambda pair: (pair[0] == "reclaimed_cores", pair[0])):
        left = dict(_minus(left, used))
        yield Bar(level, f"used, as measured by {whence}", used, left)
    if not levels:
        yield Bar("used", "by QoS level: nothing measures it", {})
    yield Bar("offered", "to reclaimed pods", offer.offered)
    for name, offered in sorted(record.numa.items(), key=lambda pair: (len(pair[0]), pair[0])):
        yield Bar(f"  NUMA {name}", "offered there", from_katalyst(offered))
    yield Bar("requested", "by reclaimed pods", offer.requested, offer.free)
    yield Bar("free", "left for more", offer.free)
    edges = {name: eviction_edge(offer, settings.reclaim, name) for name in offer.offered} if settings else {}
    yield Bar(
        "evicts above", "requests at which eviction starts" if settings else "the agent's flags are unknown", edges
    )


def _usage_by_level(snapshot: Snapshot, node: str) -> dict[str, Amounts]:
    measured, levels = snapshot.metrics.pods if snapshot.metrics else {}, defaultdict(list)
    for key, pod in snapshot.by_node.group(node).items():
        if key in measured:
            levels[pod.annotations.get(_QOS_LEVEL, "shared_cores")].append(measured[key])
    return {level: total(used) for level, used in levels.items()}


def _evictions(snapshot: Snapshot, node: str, now: datetime) -> Iterator[Figure]:
    evictions = snapshot.metrics.evictions.get(node) if snapshot.metrics else None
    if evictions is None:
        yield Figure("evictions", "unknown: Prometheus does not scrape this node's agent", None)
        return
    yield Figure("evictions", LATELY, sum(one.succeeded for one in evictions))
    for one in evictions:
        what = f"{age(now - one.time)} ago: {one.pod}, by {one.plugin}"
        yield Figure("evicted" if one.succeeded else "failed", what, 1)
