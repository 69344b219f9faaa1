"""Room, quotas and throttles, before beside after."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ullage.headroom.rooms import NodeRoom, node_rooms
from ullage.model.limits import Fill
from ullage.model.resources import MEASURED, PODS, in_reading_order, is_gpu, total
from ullage.model.snapshot import Snapshot
from ullage.quota.status import quota_states
from ullage.throttle.status import throttle_states
from ullage.whatif.outcome import Outcome

ALL_NODES = "all nodes"
_Key = tuple[str, str, str]


class Compared(NamedTuple):
    kind: str
    """`room`, `pool`, `quota` or `throttle`."""
    name: str
    resource: str
    before: Fill | None
    after: Fill | None
    """None where there is no such thing."""


def compared(outcome: Outcome) -> list[Compared]:
    """The whole cluster's CPU and memory, and whatever else differs."""
    start = outcome.plan.judge
    before, after = dict(_fills(start.snapshot, start.now)), dict(_fills(outcome.after, outcome.plan.now))
    rows = [Compared(*key, before.get(key), after.get(key)) for key in {**before, **after}]
    rows = [row for row in rows if row.before != row.after or (row.kind == "room" and row.resource in MEASURED)]
    return sorted(rows, key=lambda row: ("room", "quota", "throttle", "pool").index(row.kind))


def _fills(snapshot: Snapshot, now: datetime) -> Iterator[tuple[_Key, Fill]]:
    """Room is that of the nodes that take pods: ready, not cordoned, and not of the control plane."""
    groups: dict[tuple[str, str], list[NodeRoom]] = defaultdict(list)
    for room in node_rooms(snapshot):
        is_open = not (
            room.node.cordoned or room.node.not_ready or any(t.repels and t.protects for t in room.node.taints)
        )
        for group in (("room", ALL_NODES), ("pool", room.node.pool))[: 1 + bool(room.node.pool)]:
            groups[group] += [room] * is_open
    for group, rooms in groups.items():
        whole, requested = total(room.allocatable for room in rooms), total(room.requested or {} for room in rooms)
        known = all(room.requested is not None for room in rooms)
        for name in in_reading_order({*MEASURED, *filter(is_gpu, whole), *[PODS] * (group[0] == "room")}):
            yield (*group, name), Fill(name, requested.get(name, 0) if known else None, whole.get(name, 0))
    for quota in quota_states(snapshot):
        yield from ((("quota", quota.quota.key.lstrip("/"), fill.resource), fill) for fill in quota.fills)
    for state in throttle_states(snapshot, now):
        yield from ((("throttle", state.throttle.key.lstrip("/"), fill.resource), fill) for fill in state.fills)
