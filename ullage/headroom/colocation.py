"""Explains how Katalyst or Caelus arrives at what it offers to low-priority pods on one node.

The explanation is a waterfall chart that goes from the whole node down to what is still free, with related figures
and warnings.
"""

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

_QOS_LEVEL_ANNOTATION = "katalyst.kubewharf.io/qos_level"
_DEFAULT_QOS_LEVEL = "shared_cores"
_RECLAIMED_QOS_LEVEL = "reclaimed_cores"


class WaterfallBar(NamedTuple):
    """One step of the waterfall chart, for CPU and for memory."""

    name: str
    meaning: str
    """A few words that explain the step to the user."""
    size: Amounts
    """A resource that is left out is not known."""
    base: Amounts | None = None
    """Where the bar starts, if it shows an amount that is taken away. A bar that shows what remains starts at zero."""


class ColocationBreakdown(NamedTuple):
    """Everything that is shown about colocation on one node."""

    source: str
    """`katalyst` or `caelus`."""
    bars: Sequence[WaterfallBar]
    figures: Sequence[ColocationFigure]
    warnings: Sequence[str]


def colocation_breakdown(
    snapshot: Snapshot, room: NodeRoom, gauges: Sequence[GaugeSample], now: datetime
) -> ColocationBreakdown | None:
    """Return a node's breakdown, or None if neither Katalyst nor Caelus offers anything on it.

    `gauges` are Caelus's series for the node. They are not needed for Katalyst.
    """
    offer = room.reclaimable
    if offer is None:
        return None
    settings_for_node = node_settings_lookup(snapshot, now)
    warnings = [warning.summary for warning in colocation_warnings(snapshot, room, settings_for_node)]
    if offer.source == "katalyst":
        bars = _katalyst_bars(snapshot, room, offer, settings_for_node(room.name))
        figures = _katalyst_figures(snapshot, room.name, now)
    else:
        sample = snapshot.metrics.caelus.get(room.name) if snapshot.metrics else None
        bars = _caelus_bars(gauges, offer)
        figures = _caelus_figures(sample, gauges)
    return ColocationBreakdown(offer.source, list(bars), list(figures), warnings)


def _caelus_bars(gauges: Sequence[GaugeSample], offer: Reclaimable) -> Iterator[WaterfallBar]:
    """Yield the stages of Caelus's calculation. Most are named as in the `type` label of its series."""
    stages = _caelus_stages(gauges, offer)

    def bar(stage: str, meaning: str, base: Amounts | None = None) -> WaterfallBar:
        return WaterfallBar(stage, meaning, stages[stage], base)

    cut = _difference(stages["offline_predict"], stages["offline_conflict"])
    free = _difference(stages["offline_capacity"], stages["offline_allocated"])
    yield bar("total", "the whole node")
    yield bar("buffer", "kept as a safety margin", _difference(stages["total"], stages["buffer"]))
    yield bar("online_predict", "what services are predicted to need", stages["offline_predict"])
    yield bar("offline_predict", "left for offline work")
    yield WaterfallBar("cut", "taken back after interference", cut, stages["offline_conflict"])
    yield bar("offline_conflict", "left after the cut")
    yield bar("offline_disks", "cores removed for lack of disk; YARN only", stages["offline_format"])
    yield bar("offline_format", "after quiet hours, closing and rounding")
    yield bar("offline_capacity", "offered to offline work")
    yield bar("offline_allocated", "requested by offline work", free)
    yield WaterfallBar("free", "not requested yet", free)


def _caelus_stages(gauges: Sequence[GaugeSample], offer: Reclaimable) -> dict[str, dict[str, int]]:
    """Return the CPU and memory at each stage of Caelus's calculation. A stage that was not reported is empty."""
    stages: dict[str, dict[str, int]] = defaultdict(dict)
    stages["offline_capacity"] = dict(offer.offered)
    stages["offline_allocated"] = dict(offer.requested)
    for gauge in gauges:
        resource = gauge.labels.get("resource", "")
        if gauge.metric == "caelus_node_resource" and resource in MEASURED_RESOURCES:
            # Caelus reports CPU in cores and memory in GiB.
            amount = round(gauge.value * UNIT) if resource == CPU else round(gauge.value * GIB) * UNIT
            stages[gauge.labels.get("type", "")][resource] = amount
    return stages


def _caelus_figures(sample: CaelusSample | None, gauges: Sequence[GaugeSample]) -> Iterator[ColocationFigure]:
    all_incidents = sample.incidents if sample else None
    for counter, noun in CAELUS_COUNTERS.items():
        title = f"{noun}s {IN_RECENT_WINDOW}"
        incidents = [incident for incident in all_incidents or () if incident.counter == counter]
        for incident in incidents:
            name = f"{title}: {incident.subject}" if incident.subject else title
            yield ColocationFigure("counter", name, incident.times)
        if not incidents:
            yield ColocationFigure("counter", title, None if all_incidents is None else 0)
    disabled = next((gauge.value for gauge in gauges if gauge.metric == "caelus_node_schedule_disabled"), None)
    yield ColocationFigure("state", "schedule disabled", disabled)
    yield from collector_figures(gauges)


def _katalyst_bars(
    snapshot: Snapshot, room: NodeRoom, offer: Reclaimable, settings: AgentSettings | None
) -> Iterator[WaterfallBar]:
    allocatable = {resource: room.allocatable.get(resource, 0) for resource in MEASURED_RESOURCES}
    yield WaterfallBar("allocatable", "the whole node", allocatable)
    yield from _katalyst_usage_bars(snapshot, room.name, allocatable)
    yield WaterfallBar("offered", "to reclaimed pods", offer.offered)
    offers_by_numa_node = snapshot.katalyst[room.name].numa
    for numa_node in sorted(offers_by_numa_node, key=lambda number: (len(number), number)):
        yield WaterfallBar(f"  NUMA {numa_node}", "offered there", from_katalyst(offers_by_numa_node[numa_node]))
    yield WaterfallBar("requested", "by reclaimed pods", offer.requested, offer.free)
    yield WaterfallBar("free", "not requested yet", offer.free)
    if settings:
        thresholds = {resource: eviction_threshold(offer, settings.reclaim, resource) for resource in offer.offered}
        yield WaterfallBar("evicts above", "requests at which eviction starts", thresholds)
    else:
        yield WaterfallBar("evicts above", "the agent's flags are unknown", {})


def _katalyst_usage_bars(snapshot: Snapshot, node: str, allocatable: Amounts) -> Iterator[WaterfallBar]:
    """Yield a bar for what each of Katalyst's QoS levels uses, with the reclaimed pods last."""
    usage = snapshot.katalyst[node].usage
    meaning = "used, as measured by Katalyst"
    if not usage:
        usage = _pod_usage_by_qos_level(snapshot, node)
        meaning = "used, summed from pod metrics"
    if not usage:
        yield WaterfallBar("used", "by QoS level: not measured", {})
    remaining = allocatable
    for level in sorted(usage, key=lambda level: (level == _RECLAIMED_QOS_LEVEL, level)):
        remaining = _difference(remaining, usage[level])
        yield WaterfallBar(level, meaning, usage[level], remaining)


def _pod_usage_by_qos_level(snapshot: Snapshot, node: str) -> dict[str, Amounts]:
    usage_by_pod = snapshot.metrics.pods if snapshot.metrics else {}
    usages_by_level = defaultdict(list)
    for key, pod in snapshot.by_node.group(node).items():
        if key in usage_by_pod:
            level = pod.annotations.get(_QOS_LEVEL_ANNOTATION, _DEFAULT_QOS_LEVEL)
            usages_by_level[level].append(usage_by_pod[key])
    return {level: total(usages) for level, usages in usages_by_level.items()}


def _katalyst_figures(snapshot: Snapshot, node: str, now: datetime) -> Iterator[ColocationFigure]:
    """Yield the number of recent evictions on the node, and then each attempt."""
    evictions = snapshot.metrics.evictions.get(node) if snapshot.metrics else None
    if evictions is None:
        yield ColocationFigure("evictions", "unknown: Prometheus does not scrape this node's agent", None)
        return
    yield ColocationFigure("evictions", IN_RECENT_WINDOW, sum(eviction.succeeded for eviction in evictions))
    for eviction in evictions:
        description = f"{format_age(now - eviction.time)} ago: {eviction.pod}, by {eviction.plugin}"
        yield ColocationFigure("evicted" if eviction.succeeded else "failed", description, 1)


def _difference(amounts: Amounts, taken: Amounts) -> Amounts:
    """Return `amounts` minus `taken`, for the resources that both have. The result may be negative."""
    return {resource: amount - taken[resource] for resource, amount in amounts.items() if resource in taken}
