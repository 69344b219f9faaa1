"""Room summed over nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from ullage.headroom.reclaim import Reclaimable
from ullage.headroom.rooms import NodeRoom, Room, tightest_resource
from ullage.model.resources import Amounts, RunningTotal

BY_AVAILABILITY = "standing"
"""In place of a label: usable nodes apart from the cordoned, tainted and not ready."""
UNLABELLED = "(none)"
TOTAL = "total"


class GroupRoom(Room, frozen=True):
    """`free` sums what each node has left: one that is over-committed takes nothing from the others."""

    nodes: int


AnyRoom = NodeRoom | GroupRoom


def group_of(room: NodeRoom, label: str) -> str:
    """With no label, every node is in the one group TOTAL."""
    if label == BY_AVAILABILITY:
        return room.availability.value
    return room.node.labels.get(label, UNLABELLED) if label else TOTAL


class GroupRoomCache:
    """Call it with each new list of rooms: it moves its sums by only those that have changed."""

    def __init__(self, label: str = "") -> None:
        self._label = label
        self._counted: dict[str, NodeRoom] = {}
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)

    def __call__(self, rooms: Iterable[NodeRoom]) -> list[GroupRoom]:
        before, self._counted = self._counted, {room.name: room for room in rooms}
        for sign, these, others in ((-1, before, self._counted), (1, self._counted, before)):
            for name, room in these.items():
                if others.get(name) is not room:
                    self._tallies[group_of(room, self._label)].add(room, sign)
        return [tally.room(name) for name, tally in sorted(self._tallies.items()) if tally.nodes]


def group_rooms(rooms: Iterable[NodeRoom], label: str = "") -> list[GroupRoom]:
    """By name."""
    return GroupRoomCache(label)(rooms)


def total_room(rooms: Iterable[NodeRoom]) -> GroupRoom:
    return next(iter(group_rooms(rooms)), NO_ROOM)


class _Tally:
    def __init__(self) -> None:
        self.nodes = 0
        self._sums: dict[str, RunningTotal] = defaultdict(RunningTotal)
        self._sources: Counter[str] = Counter()
        self._without_pods = self._without_usage = self._without_claims = 0
        """How many nodes lack these figures, in whole or in part."""

    def add(self, room: NodeRoom, sign: int) -> None:
        self.nodes += sign
        self._without_pods += sign * (room.requested is None)
        self._without_usage += sign * (room.used_is_partial or (not room.used and room.fullness != 0))
        parts = {
            "allocatable": room.allocatable,
            "requested": room.requested or {},
            "free": _at_least_zero(room.free or {}),
            "usable": room.usable or {},
            "used": room.used,
        }
        if offer := room.reclaimable:
            self._sources[offer.source] += sign
            self._without_claims += sign * (len(offer.free) < len(offer.offered))
            parts |= {"offered": offer.offered, "claimed": offer.requested, "unclaimed": _at_least_zero(offer.free)}
        for part, amounts in parts.items():
            self._sums[part].add(amounts, sign)

    def room(self, name: str) -> GroupRoom:
        def total(part: str, lacking: int = 0) -> Amounts:
            return {} if lacking else self._sums[part].amounts()

        requested, free, usable = (None if self._without_pods else total(p) for p in ("requested", "free", "usable"))
        reclaimable = None
        if sources := sorted(+self._sources):
            claimed, unclaimed = (total(part, self._without_claims) for part in ("claimed", "unclaimed"))
            reclaimable = Reclaimable(" and ".join(sources), total("offered"), claimed, unclaimed)
        figures = (total("allocatable"), requested, free, usable, total("used"), bool(self._without_usage), reclaimable)
        return GroupRoom(name, *figures, *tightest_resource(total("allocatable"), requested), nodes=self.nodes)


def _at_least_zero(amounts: Amounts) -> Amounts:
    return {name: max(0, amount) for name, amount in amounts.items()}


NO_ROOM = _Tally().room(TOTAL)


# Names from the first release.
grouped = group_rooms
