"""Room summed over nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ullage.headroom.reclaim import Reclaimable
from ullage.headroom.rooms import NodeRoom, Room, tightest
from ullage.model.resources import Amounts

BY_STANDING = "standing"
"""In place of a label: usable nodes apart from the cordoned, tainted and not ready."""
UNLABELLED = "(none)"
TOTAL = "total"


class GroupRoom(Room, frozen=True):
    """`free` sums what each node has left: one that is over-committed takes nothing from the others."""

    nodes: int


AnyRoom = NodeRoom | GroupRoom
NO_ROOM = GroupRoom(TOTAL, {}, {}, {}, {}, {}, False, None, None, 0.0, nodes=0)


def group_of(room: NodeRoom, label: str) -> str:
    """With no label, every node is in the one group TOTAL."""
    if label == BY_STANDING:
        return room.standing.value
    return room.node.labels.get(label, UNLABELLED) if label else TOTAL


class Groups:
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


def grouped(rooms: Iterable[NodeRoom], label: str = "") -> list[GroupRoom]:
    """By name."""
    return Groups(label)(rooms)


def total_room(rooms: Iterable[NodeRoom]) -> GroupRoom:
    return next(iter(grouped(rooms)), NO_ROOM)


class _Tally:
    def __init__(self) -> None:
        self.nodes = 0
        self._sums: dict[str, Counter[str]] = defaultdict(Counter)
        self._terms: dict[str, Counter[str]] = defaultdict(Counter)
        """How many nodes give each figure, which tells a sum of zero from one that nobody knows."""

    def add(self, room: NodeRoom, sign: int) -> None:
        self.nodes += sign
        for part, amounts in _parts(room):
            sums, terms = self._sums[part], self._terms[part]
            for name, amount in amounts.items():
                sums[name] += sign * amount
                terms[name] += sign

    def room(self, name: str) -> GroupRoom:
        doubts = self._amounts("doubts")
        allocatable = self._amounts("allocatable")
        requested, free, usable = (
            None if "pods" in doubts else self._amounts(part) for part in ("requested", "free", "usable")
        )
        reclaimable = None
        if sources := self._amounts("sources"):
            offered, unknown = self._amounts("offered"), self._amounts("unclaimed")
            claimed = {resource: size for resource, size in self._amounts("claimed").items() if resource not in unknown}
            reclaimable = Reclaimable(" and ".join(sorted(sources)), offered, claimed)
        figures = (allocatable, requested, free, usable, self._amounts("used"), "usage" in doubts, reclaimable)
        return GroupRoom(name, *figures, *tightest(allocatable, requested), nodes=self.nodes)

    def _amounts(self, part: str) -> Amounts:
        return {name: amount for name, amount in self._sums[part].items() if self._terms[part][name]}


def _parts(room: NodeRoom) -> Iterator[tuple[str, Amounts]]:
    yield "allocatable", room.allocatable
    yield "used", room.used
    if room.requested is None or room.free is None or room.usable is None:
        yield "doubts", {"pods": 1}
    else:
        yield "requested", room.requested
        yield "free", {name: max(0, amount) for name, amount in room.free.items()}
        yield "usable", room.usable
    if room.used_is_partial or (not room.used and room.fullness != 0):
        yield "doubts", {"usage": 1}
    if offer := room.reclaimable:
        yield "sources", {offer.source: 1}
        yield "offered", offer.offered
        yield "claimed", offer.requested
        yield "unclaimed", dict.fromkeys(offer.offered.keys() - offer.requested.keys(), 1)
