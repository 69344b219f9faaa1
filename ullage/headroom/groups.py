"""Room summed over nodes."""

from collections import defaultdict
from collections.abc import Sequence

from ullage.headroom.reclaim import Reclaimable
from ullage.headroom.rooms import NodeRoom, Room, tightest
from ullage.model.resources import Amounts, total

BY_STANDING = "standing"
"""In place of a label: usable nodes apart from the cordoned, tainted and not ready."""
UNLABELLED = "(none)"


class GroupRoom(Room, frozen=True):
    """`free` sums what each node has left: one that is over-committed takes nothing from the others."""

    nodes: int


AnyRoom = NodeRoom | GroupRoom


def group_room(name: str, rooms: Sequence[NodeRoom]) -> GroupRoom:
    allocatable = total(room.allocatable for room in rooms)
    requested = free = usable = None
    if all(room.free is not None for room in rooms):
        requested = total(room.requested or {} for room in rooms)
        free = total(_at_least_zero(room.free or {}) for room in rooms)
        usable = total(room.usable or {} for room in rooms)
    return GroupRoom(
        name,
        allocatable,
        requested,
        free,
        usable,
        total(room.used for room in rooms),
        any(room.used_is_partial or (not room.used and room.fullness != 0) for room in rooms),
        _reclaimable([room.reclaimable for room in rooms if room.reclaimable]),
        *tightest(allocatable, requested),
        nodes=len(rooms),
    )


def group_of(room: NodeRoom, label: str) -> str:
    return room.standing.value if label == BY_STANDING else room.node.labels.get(label, UNLABELLED)


def grouped(rooms: Sequence[NodeRoom], label: str) -> list[GroupRoom]:
    members = defaultdict(list)
    for room in rooms:
        members[group_of(room, label)].append(room)
    return [group_room(name, members[name]) for name in sorted(members)]


def _at_least_zero(amounts: Amounts) -> Amounts:
    if min(amounts.values(), default=0) >= 0:
        return amounts
    return {name: max(0, amount) for name, amount in amounts.items()}


def _reclaimable(offers: Sequence[Reclaimable]) -> Reclaimable | None:
    if not offers:
        return None
    unknown = {name for offer in offers for name in offer.offered if name not in offer.requested}
    requested = total(offer.requested for offer in offers)
    return Reclaimable(
        " and ".join(sorted({offer.source for offer in offers})),
        total(offer.offered for offer in offers),
        {name: amount for name, amount in requested.items() if name not in unknown},
    )
