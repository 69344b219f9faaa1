"""What is wrong with a node's reclaimed room."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.reclaim import Reclaimable
from ullage.headroom.rooms import NodeRoom
from ullage.katalyst.settings import Reclaim, Settings
from ullage.model.limits import NEARLY_FULL
from ullage.model.metrics import RECENT, CaelusSample
from ullage.model.snapshot import Snapshot
from ullage.model.wording import age, amount, count, few, resource_name

COUNTERS = {"interference": "interference", "kill": "kill", "slo_not_met": "missed SLO check", "alarm": "alarm"}
LATELY = f"in the last {age(RECENT)}"


class Trouble(NamedTuple):
    summary: str
    shared: str
    """The same for several nodes, to follow their number."""
    urgent: bool = False
    since: datetime | None = None


def troubles(snapshot: Snapshot, room: NodeRoom, settings: Callable[[str], Settings | None]) -> Iterator[Trouble]:
    offer, metrics = room.reclaimable, snapshot.metrics
    if offer and offer.source == "katalyst" and (own := settings(room.name)):
        yield from _of_offer(offer, own.reclaim)
    if metrics and (evicted := [one for one in metrics.evictions.get(room.name, ()) if one.succeeded]):
        summary = f"Katalyst evicted {count(len(evicted), 'pod')} {LATELY}: {few((one.plugin for one in evicted), 2)}"
        yield Trouble(summary, f"had pods evicted by Katalyst {LATELY}", since=evicted[-1].time)
    if metrics and (sample := metrics.caelus.get(room.name)):
        yield from _of_caelus(sample)


def _of_offer(offer: Reclaimable, reclaim: Reclaim) -> Iterator[Trouble]:
    for resource, requested in offer.requested.items():
        if requested and resource in offer.offered:
            edge, name = eviction_edge(offer, reclaim, resource), resource_name(resource)
            figures = f"reclaimed {name} requests of {amount(resource, requested)}"
            if requested > edge:
                summary = f"{figures} are past the eviction threshold of {amount(resource, edge)}"
                yield Trouble(summary, f"past Katalyst's eviction threshold for {name}", urgent=True)
            elif requested >= NEARLY_FULL * edge:
                summary = f"{figures} are near the eviction threshold of {amount(resource, edge)}"
                yield Trouble(summary, f"near Katalyst's eviction threshold for {name}")
    if reclaim.enabled and offer.offered and not any(offer.offered.values()):
        yield Trouble("Katalyst offers nothing, though reclaim is on", "are offered nothing by Katalyst")
    if floored := [name for name, size in offer.offered.items() if reclaim.enabled and 0 < size == reclaim.floor[name]]:
        sizes = " and ".join(f"{resource_name(name)} {amount(name, offer.offered[name])}" for name in floored)
        yield Trouble(f"Katalyst offers only its floor, {sizes}, which may not be there", "offer only Katalyst's floor")


def eviction_edge(offer: Reclaimable, reclaim: Reclaim, resource: str) -> int:
    return int(min(2.0**80, max(0.0, offer.offered[resource] * reclaim.threshold[resource])))


def _of_caelus(sample: CaelusSample) -> Iterator[Trouble]:
    if sample.closed:
        yield Trouble("Caelus takes no new offline work", "closed to new offline work by Caelus")
    times: Counter[str] = Counter()
    for incident in sample.incidents or ():
        times[incident.counter] += incident.times
    if told := [count(times[name], noun) for name, noun in COUNTERS.items() if times[name] and name != "alarm"]:
        yield Trouble(f"Caelus counted {', '.join(told)} {LATELY}", f"had Caelus step in {LATELY}")
