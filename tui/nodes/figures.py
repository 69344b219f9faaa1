"""The five figures that a node, or a group of nodes, has for each resource: allocatable, requested and so on."""

from collections.abc import Callable
from typing import NamedTuple

from ullage.headroom.rooms import Room
from ullage.model.resources import BASIC_RESOURCES, Amounts, share


class RoomFigure(NamedTuple):
    """One of the figures of a `Room`, with the names that it has in the output."""

    key: str
    """The JSON key and the CSV header."""
    title: str
    """The column title."""
    amounts: Callable[[Room], Amounts | None]
    """Returns the figure for every resource, or None if it is unknown."""

    def amount(self, room: Room, resource: str) -> int | None:
        """Return the figure for one resource. It is None if it is unknown, or if the room has no such resource."""
        amounts = self.amounts(room)
        return amounts.get(resource) if amounts and has_resource(room, resource) else None


ALLOCATABLE = RoomFigure("allocatable", "alloc", lambda room: room.allocatable or None)
REQUESTED = RoomFigure("requested", "req", lambda room: room.requested)
FREE = RoomFigure("free", "free", lambda room: room.free)
USABLE = RoomFigure("usable", "usable", lambda room: room.usable)
USED = RoomFigure("used", "used", lambda room: room.used)

NODE_FIGURES = (ALLOCATABLE, REQUESTED, FREE, USED)
"""The figures that are shown for a single node. On a node, usable is either all of free or nothing."""


def has_resource(room: Room, resource: str) -> bool:
    """Return whether the room offers the resource, or has a pod that requests it."""
    if is_size_unknown(room, resource):
        return True
    return bool(room.allocatable.get(resource) or (room.requested or {}).get(resource))


def is_size_unknown(room: Room, resource: str) -> bool:
    """Return whether the room's nodes have the resource, but don't report how much.

    Every node has the basic resources. Pods also get those that a DeviceClass serves, which have no `free` figure.
    """
    if resource in room.allocatable:
        return False
    is_served_by_class = resource in (room.requested or {}) and room.free is not None and resource not in room.free
    return resource in BASIC_RESOURCES or is_served_by_class


def requested_share(room: Room, resource: str) -> float | None:
    """Return the fraction of allocatable that is requested, or None if that is unknown."""
    requested = REQUESTED.amount(room, resource)
    if requested is None or not room.allocatable or is_size_unknown(room, resource):
        return None
    return share(requested, room.allocatable.get(resource, 0))
