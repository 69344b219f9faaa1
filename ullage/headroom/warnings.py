"""Warnings about what Katalyst or Caelus offers to low-priority pods on a node."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.reclaim import Reclaimable
from ullage.headroom.rooms import NodeRoom
from ullage.katalyst.settings import AgentSettings, ReclaimSettings
from ullage.model.limits import NEARLY_FULL
from ullage.model.metrics import RECENT_WINDOW, CaelusSample, KatalystEviction
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_age, format_amount, join_some, pluralize, short_resource_name

CAELUS_COUNTERS = {
    "interference": "interference",
    "kill": "kill",
    "slo_not_met": "missed SLO check",
    "alarm": "alarm",
}
"""The counters that Caelus exports, each with the noun for one of its incidents."""
IN_RECENT_WINDOW = f"in the last {format_age(RECENT_WINDOW)}"

_MAX_THRESHOLD = 2.0**80
"""Larger than any real amount. Katalyst accepts an infinite factor, and infinity can't be converted to an int."""


class ColocationWarning(NamedTuple):
    """Something about a node's reclaimable room that deserves attention."""

    summary: str
    """The message for one node."""
    group_summary: str
    """The message for several nodes that have the same warning. It follows words such as "3 nodes"."""
    urgent: bool = False
    since: datetime | None = None


def colocation_warnings(
    snapshot: Snapshot, room: NodeRoom, settings_for_node: Callable[[str], AgentSettings | None]
) -> Iterator[ColocationWarning]:
    """Yield the warnings for one node. `settings_for_node` gives the settings of Katalyst's agent on a node."""
    offer = room.reclaimable
    if offer and offer.source == "katalyst":
        settings = settings_for_node(room.name)
        if settings:
            yield from _threshold_warnings(offer, settings.reclaim)
            yield from _small_offer_warnings(offer, settings.reclaim)
    if snapshot.metrics:
        yield from _eviction_warnings(snapshot.metrics.evictions.get(room.name, ()))
        if sample := snapshot.metrics.caelus.get(room.name):
            yield from _caelus_warnings(sample)


def eviction_threshold(offer: Reclaimable, reclaim: ReclaimSettings, resource: str) -> int:
    """Return the total request of reclaimed pods above which Katalyst starts to evict them."""
    threshold = offer.offered[resource] * reclaim.eviction_threshold[resource]
    return int(min(_MAX_THRESHOLD, max(0.0, threshold)))


def _threshold_warnings(offer: Reclaimable, reclaim: ReclaimSettings) -> Iterator[ColocationWarning]:
    for resource, requested in offer.requested.items():
        if not requested or resource not in offer.offered:
            continue
        threshold = eviction_threshold(offer, reclaim, resource)
        if requested < NEARLY_FULL * threshold:
            continue
        exceeded = requested > threshold
        relation = "past" if exceeded else "near"
        name = short_resource_name(resource)
        yield ColocationWarning(
            f"reclaimed {name} requests of {format_amount(resource, requested)} are {relation} "
            f"the eviction threshold of {format_amount(resource, threshold)}",
            f"{relation} Katalyst's eviction threshold for {name}",
            urgent=exceeded,
        )


def _small_offer_warnings(offer: Reclaimable, reclaim: ReclaimSettings) -> Iterator[ColocationWarning]:
    if not reclaim.enabled:
        return
    if offer.offered and not any(offer.offered.values()):
        yield ColocationWarning("Katalyst offers nothing, although reclaim is on", "are offered nothing by Katalyst")
    # Katalyst never offers less than a configured minimum, even when the node has less than that to spare.
    at_minimum = [
        f"{short_resource_name(resource)} {format_amount(resource, amount)}"
        for resource, amount in offer.offered.items()
        if amount > 0 and amount == reclaim.floor[resource]
    ]
    if at_minimum:
        yield ColocationWarning(
            f"Katalyst offers only its minimum, {' and '.join(at_minimum)}, which may not really be free",
            "offer only Katalyst's minimum",
        )


def _eviction_warnings(attempts: Sequence[KatalystEviction]) -> Iterator[ColocationWarning]:
    evictions = [attempt for attempt in attempts if attempt.succeeded]
    if evictions:
        plugins = join_some((eviction.plugin for eviction in evictions), most=2)
        earliest = evictions[-1]
        yield ColocationWarning(
            f"Katalyst evicted {pluralize(len(evictions), 'pod')} {IN_RECENT_WINDOW}: {plugins}",
            f"had pods evicted by Katalyst {IN_RECENT_WINDOW}",
            since=earliest.time,
        )


def _caelus_warnings(sample: CaelusSample) -> Iterator[ColocationWarning]:
    if sample.closed:
        yield ColocationWarning("Caelus takes no new offline work", "closed to new offline work by Caelus")
    times_by_counter: Counter[str] = Counter()
    for incident in sample.incidents or ():
        times_by_counter[incident.counter] += incident.times
    counts = [
        pluralize(times_by_counter[counter], noun)
        for counter, noun in CAELUS_COUNTERS.items()
        if times_by_counter[counter] and counter != "alarm"
    ]
    if counts:
        yield ColocationWarning(
            f"Caelus counted {', '.join(counts)} {IN_RECENT_WINDOW}", f"had Caelus incidents {IN_RECENT_WINDOW}"
        )
