"""What is wrong with a node's reclaimed room."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.reclaim import Reclaimable
from ullage.headroom.rooms import NodeRoom
from ullage.katalyst.settings import AgentSettings, ReclaimSettings
from ullage.model.limits import NEARLY_FULL
from ullage.model.metrics import RECENT_WINDOW, CaelusSample
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_age, format_amount, join_some, pluralize, short_resource_name

CAELUS_COUNTERS = {"interference": "interference", "kill": "kill", "slo_not_met": "missed SLO check", "alarm": "alarm"}
IN_RECENT_WINDOW = f"in the last {format_age(RECENT_WINDOW)}"


class ColocationWarning(NamedTuple):
    summary: str
    group_summary: str
    """The same for several nodes, to follow their number."""
    urgent: bool = False
    since: datetime | None = None


def colocation_warnings(
    snapshot: Snapshot, room: NodeRoom, settings: Callable[[str], AgentSettings | None]
) -> Iterator[ColocationWarning]:
    offer, metrics = room.reclaimable, snapshot.metrics
    if offer and offer.source == "katalyst" and (own := settings(room.name)):
        yield from _of_offer(offer, own.reclaim)
    if metrics and (evicted := [one for one in metrics.evictions.get(room.name, ()) if one.succeeded]):
        summary = f"Katalyst evicted {pluralize(len(evicted), 'pod')} {IN_RECENT_WINDOW}: {join_some((one.plugin for one in evicted), 2)}"  # noqa: E501
        yield ColocationWarning(summary, f"had pods evicted by Katalyst {IN_RECENT_WINDOW}", since=evicted[-1].time)
    if metrics and (sample := metrics.caelus.get(room.name)):
        yield from _of_caelus(sample)


def _of_offer(offer: Reclaimable, reclaim: ReclaimSettings) -> Iterator[ColocationWarning]:
    for resource, requested in offer.requested.items():
        if requested and resource in offer.offered:
            edge, name = eviction_threshold(offer, reclaim, resource), short_resource_name(resource)
            figures = f"reclaimed {name} requests of {format_amount(resource, requested)}"
            if requested > edge:
                summary = f"{figures} are past the eviction threshold of {format_amount(resource, edge)}"
                yield ColocationWarning(summary, f"past Katalyst's eviction threshold for {name}", urgent=True)
            elif requested >= NEARLY_FULL * edge:
                summary = f"{figures} are near the eviction threshold of {format_amount(resource, edge)}"
                yield ColocationWarning(summary, f"near Katalyst's eviction threshold for {name}")
    if reclaim.enabled and offer.offered and not any(offer.offered.values()):
        yield ColocationWarning("Katalyst offers nothing, though reclaim is on", "are offered nothing by Katalyst")
    if floored := [name for name, size in offer.offered.items() if reclaim.enabled and 0 < size == reclaim.floor[name]]:
        sizes = " and ".join(
            f"{short_resource_name(name)} {format_amount(name, offer.offered[name])}" for name in floored
        )
        yield ColocationWarning(
            f"Katalyst offers only its floor, {sizes}, which may not be there", "offer only Katalyst's floor"
        )


def eviction_threshold(offer: Reclaimable, reclaim: ReclaimSettings, resource: str) -> int:
    return int(min(2.0**80, max(0.0, offer.offered[resource] * reclaim.eviction_threshold[resource])))


def _of_caelus(sample: CaelusSample) -> Iterator[ColocationWarning]:
    if sample.closed:
        yield ColocationWarning("Caelus takes no new offline work", "closed to new offline work by Caelus")
    times: Counter[str] = Counter()
    for incident in sample.incidents or ():
        times[incident.counter] += incident.times
    if told := [
        pluralize(times[name], noun) for name, noun in CAELUS_COUNTERS.items() if times[name] and name != "alarm"
    ]:
        yield ColocationWarning(
            f"Caelus counted {', '.join(told)} {IN_RECENT_WINDOW}", f"had Caelus step in {IN_RECENT_WINDOW}"
        )
