"""Room, quotas and throttles, before beside after."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.rooms import NodeRoom, node_rooms
from ullage.model.limits import LimitUsage
from ullage.model.resources import MEASURED_RESOURCES, PODS, in_reading_order, is_gpu, total
from ullage.model.snapshot import Snapshot
from ullage.quota.status import quota_states
from ullage.throttle.status import throttle_states
from ullage.whatif.outcome import WhatIfOutcome

ALL_NODES = "all nodes"
_Key = tuple[str, str, str]


class ComparisonRow(NamedTuple):
    kind: str
    """`room`, `pool`, `quota` or `throttle`."""
    name: str
    resource: str
    before: LimitUsage | None
    after: LimitUsage | None
    """None where there is no such thing."""


def compare(outcome: WhatIfOutcome) -> list[ComparisonRow]:
    """The whole cluster's CPU and memory, and whatever else differs."""
    start = outcome.plan.explainer
    before, after = dict(_fills(start.snapshot, start.now)), dict(_fills(outcome.after, outcome.plan.now))
    rows = [ComparisonRow(*key, before.get(key), after.get(key)) for key in {**before, **after}]
    rows = [
        row for row in rows if row.before != row.after or (row.kind == "room" and row.resource in MEASURED_RESOURCES)
    ]
    return sorted(rows, key=lambda row: ("room", "quota", "throttle", "pool").index(row.kind))


def _fills(snapshot: Snapshot, now: datetime) -> Iterator[tuple[_Key, LimitUsage]]:
    """Room is that of the nodes that take pods: ready, not cordoned, and not of the control plane."""
    groups: dict[tuple[str, str], list[NodeRoom]] = defaultdict(list)
    for room in node_rooms(snapshot):
        is_open = not (
            room.node.cordoned
            or room.node.not_ready
            or any(t.blocks_scheduling and t.is_unsafe_to_tolerate for t in room.node.taints)
        )
        for group in (("room", ALL_NODES), ("pool", room.node.pool))[: 1 + bool(room.node.pool)]:
            groups[group] += [room] * is_open
    for group, rooms in groups.items():
        whole, requested = total(room.allocatable for room in rooms), total(room.requested or {} for room in rooms)
        known = all(room.requested is not None for room in rooms)
        for name in in_reading_order({*MEASURED_RESOURCES, *filter(is_gpu, whole), *[PODS] * (group[0] == "room")}):
            yield (*group, name), LimitUsage(name, requested.get(name, 0) if known else None, whole.get(name, 0))
    for quota in quota_states(snapshot):
        yield from ((("quota", quota.quota.key.lstrip("/"), fill.resource), fill) for fill in quota.usages)
    for state in throttle_states(snapshot, now):
        yield from ((("throttle", state.throttle.key.lstrip("/"), fill.resource), fill) for fill in state.usages)
