"""The cells that show room, for a node or a group alike."""

from collections.abc import Callable, Iterable

from tui.shell.cells import AVAILABILITY_SYMBOLS, NOT_APPLICABLE, UNKNOWN, amount_cell, fullness_tone
from tui.shell.keys import HelpTerm
from ullage.headroom.availability import NodeAvailability
from ullage.headroom.rooms import Room
from ullage.model.resources import MEASURED_RESOURCES, share
from ullage.model.wording import format_amount, percent, short_resource_name
from widgets.columns import Cell
from widgets.gauge import HOLLOW, SOLID, TRACK, gauge
from widgets.text import Line

ROOM_TERMS = (
    HelpTerm("alloc", "Allocatable: what a node offers to pods"),
    HelpTerm("req", "Requested by its pods, added up as the scheduler does"),
    HelpTerm("free", "Allocatable minus requested: what a new pod can request"),
    HelpTerm("usable", "Free on nodes that are ready, uncordoned and untainted"),
    HelpTerm("used", "Measured by Prometheus or metrics-server"),
    HelpTerm("limit", "The resource that has the largest share requested"),
    HelpTerm(f"{SOLID} {HOLLOW} {TRACK}", "Used; requested but idle; free"),
    HelpTerm("↺", "Idle room that Katalyst or Caelus offers to offline pods"),
    HelpTerm("✖ ⊘ ◇ ▲", "A node is not ready; cordoned; tainted; out of pod slots"),
)
ROOM_LEGEND: Line = [
    (SOLID, "accent"),
    (" used  ", "dim"),
    (HOLLOW, "accent"),
    (" requested  ", "dim"),
    ("↺", "reclaim"),
    (" reclaimable", "dim"),
]


def resource_title(resource: str) -> str:
    name = short_resource_name(resource)
    return name.upper() if name in ("cpu", "gpu") else name.capitalize()


def has_resource(room: Room, resource: str) -> bool:
    return bool(room.allocatable.get(resource) or (room.requested or {}).get(resource))


def room_amount(room: Room, part: str, resource: str) -> int | None:
    """`part` is allocatable, requested, free, usable or used."""
    amounts = getattr(room, part)
    return amounts.get(resource) if amounts and has_resource(room, resource) else None


def requested_share(room: Room, resource: str) -> float | None:
    requested = room_amount(room, "requested", resource)
    return None if requested is None else share(requested, room.allocatable.get(resource, 0))


def room_cell(room: Room, part: str, resource: str) -> Line:
    if not has_resource(room, resource) or (part == "used" and resource not in MEASURED_RESOURCES):
        return NOT_APPLICABLE
    known = room_amount(room, part, resource)
    if part == "allocatable":
        return amount_cell(resource, known or 0, "dim", steady=True)
    if part == "used" and room.used_is_partial and known is not None:
        return [("≥", "dim"), (format_amount(resource, known, digits=2), "")]
    return amount_cell(
        resource,
        known,
        fullness_tone(requested_share(room, resource), "ok" if known else "dim") if part in ("free", "usable") else "",
        steady=True,
    )


def room_gauge(room: Room, resource: str) -> Callable[[int], Line]:
    if not has_resource(room, resource):
        return lambda _: []
    requested, used = requested_share(room, resource), room.used.get(resource)
    solid = None if used is None else share(used, room.allocatable.get(resource, 0))
    if resource not in MEASURED_RESOURCES:
        solid = requested  # A slot or a device that is requested is taken.
    return lambda width: gauge(width, solid, requested, fullness_tone(requested, "accent"))


def reclaimable_cell(room: Room, resource: str, part: str = "free") -> Line:
    """`part` is offered, requested or free."""
    if room.reclaimable is None or resource not in MEASURED_RESOURCES:
        return NOT_APPLICABLE
    return amount_cell(resource, getattr(room.reclaimable, part).get(resource), "reclaim", steady=True)


def limit_cell(room: Room) -> Cell:
    if room.fullness is None or room.limit is None:
        return UNKNOWN if room.fullness is None else NOT_APPLICABLE
    tone, name, how_full = (
        fullness_tone(room.fullness),
        short_resource_name(room.limit),
        percent(room.fullness).rjust(4),
    )
    return lambda width: [(f"{how_full} " if width > len(how_full) + len(name) else "", tone), (name, tone or "dim")]


def overcommit_note(rooms: Iterable[Room]) -> Line:
    """Without it, a total would look like a slip in subtraction."""
    return [("  over-committed counts as 0 free", "warn")] if any((room.fullness or 0) > 1 for room in rooms) else []


def availability_cell(standing: NodeAvailability, *, worded: bool = True) -> Line:
    symbol, tone = AVAILABILITY_SYMBOLS[standing]
    return [(symbol, tone), (f" {standing}" if worded else "", "dim" if standing is NodeAvailability.USABLE else tone)]
