"""The Nodes pane: each node's room, or its sum by any label."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache, partial

from tui.nodes.cells import (
    ROOM_LEGEND,
    ROOM_TERMS,
    availability_cell,
    limit_cell,
    overcommit_note,
    reclaimable_cell,
    resource_title,
    room_amount,
    room_cell,
    room_gauge,
)
from tui.nodes.node_group import SelectedNodeGroup
from tui.nodes.node_page import NodePage
from tui.nodes.queries import NODE_ROOMS, TOTAL_ROOM, group_rooms
from tui.shell.cells import AVAILABILITY_SYMBOLS, amount_width, sized_name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import KeyAction
from tui.shell.panels import Listing, ListPanel
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.view import View
from ullage.headroom.availability import NodeAvailability
from ullage.headroom.groups import BY_AVAILABILITY, AnyRoom, GroupRoom, group_of
from ullage.headroom.rooms import NodeRoom, displayed_resources
from ullage.katalyst.kinds import ROOM_KINDS
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.resources import MEASURED_RESOURCES
from ullage.model.wording import join_some, pluralize
from ullage.sources.kinds import NODE
from widgets.columns import Column
from widgets.text import Line, max_text_width

_GAUGES_FROM = 140
_RECLAIM = "↺ Reclaim"
_MORE: Line = [("r", "key"), (" other resources", "dim")]
_TITLES = {"allocatable": "alloc", "requested": "req", "free": "free", "usable": "usable", "used": "used"}
_STANDING_LEGEND: Line = [
    span
    for standing in (NodeAvailability.NOT_READY, NodeAvailability.CORDONED, NodeAvailability.TAINTED)
    for span in (AVAILABILITY_SYMBOLS[standing], (f" {standing}  ", "dim"))
]


class _Drop(IntEnum):
    """What a narrow table gives up: the highest first."""

    SECOND_RESOURCE = 1
    LIMIT = 2
    ALLOCATABLE = 3
    FURTHER_RESOURCE = 10
    """Times its place."""
    USAGE_GAUGES = 45
    OTHER_DETAIL = 46
    STANDING = 150
    OTHER_GAUGES = 200


class NodesPane(View):
    keys = (
        KeyAction("group", ("b",), "group", "Group the nodes by a label, or by standing", footer=4),
        KeyAction("resources", ("r",), "resource", "Show the next resource first", footer=3, changes_rows=True),
    )
    terms = ROOM_TERMS
    page_types = (NodePage,)

    inputs = (*ROOM_KINDS, *METRICS_INPUTS)

    def __init__(self, within: tuple[str, str] | None = None, by_free: str = "", among: Collection[str] = ()) -> None:
        """`within` is a label and one of its values. `by_free` is a resource to put first and sort by."""
        super().__init__(
            "=".join(within) if within else by_free or join_some(among, 1) or "Nodes", ListPanel("Nodes", self._listing)
        )
        self._within, self._among, self._first, self._label = within, among, by_free, ""
        self._groups: list[str] = []
        self._rooms: Sequence[NodeRoom] = ()
        if by_free:
            self.active.sort_by(f"{resource_title(by_free)} free", descending=True)

    def selected_object(self) -> object:
        row = self.active.selected
        if isinstance(row, GroupRoom):
            return SelectedNodeGroup(
                self._label, row.name, [room.node for room in self._rooms if group_of(room, self._label) == row.name]
            )
        return row

    def action_resources(self) -> None:
        if self._groups:
            self._first = self._groups[1 % len(self._groups)]

    def action_group(self) -> PickerRequest:
        def by(label: str) -> None:
            self._label = label
            self.active.reset_cursor()

        values = defaultdict(set)
        for room in self._rooms:
            for label, text in room.node.labels.items():
                values[label].add(text)
        choices = [
            PickerChoice(BY_AVAILABILITY, "usable, tainted, cordoned, not ready", partial(by, BY_AVAILABILITY)),
            *(
                PickerChoice(label, pluralize(len(values[label]), "value"), partial(by, label))
                for label in sorted(values)
            ),
        ]
        ungroup = [PickerChoice("nothing", "one row a node", partial(by, ""))] if self._label else []
        return PickerRequest("Group by", ungroup + choices)

    def _listing(self, context: ViewContext, row_filter: RowFilter) -> Listing[AnyRoom]:
        label = self._label
        rooms = self._rooms = [
            room
            for room in context.get(NODE_ROOMS)
            if (not self._within or group_of(room, self._within[0]) == self._within[1])
            and (not self._among or room.name in self._among)
            and row_filter(
                f"{room.name} {room.availability} {group_of(room, label) if label else ''}", room.node.labels
            )
        ]
        total = next(iter(group_rooms(context, rooms)), None)
        rows: Sequence[AnyRoom] = group_rooms(context, rooms, label) if label else rooms
        groups = displayed_resources(context.get(TOTAL_ROOM), notable=True) + [_RECLAIM] * bool(
            context.get(TOTAL_ROOM).reclaimable
        )
        groups += [resource for resource in displayed_resources(context.get(TOTAL_ROOM)) if resource not in groups]
        at = groups.index(self._first) if self._first in groups else 0
        self._groups = groups[at:] + groups[:at]
        shown = (
            pluralize(len(rooms), "node")
            if len(rooms) == len(context.get(NODE_ROOMS))
            else f"{len(rooms):,} of {len(context.get(NODE_ROOMS)):,}"
        )
        return Listing(
            _columns(
                max_text_width(row.name for row in rows), tuple(self._groups), label, _label_widths(context, rooms)
            ),
            rows,
            lambda room: room.name,
            context.empty_notice((NODE,), "No nodes"),
            lambda room: NodesPane(within=(label, room.name)) if label else NodePage(room.name),
            total=total,
            legend=(overcommit_note(rooms) or ([] if label else _STANDING_LEGEND))
            + [(" ", "")]
            + (ROOM_LEGEND if self.size.width >= _GAUGES_FROM else _MORE),
            detail=(f"{shown} by {label}" if label else shown) if context.get(NODE_ROOMS) else "",
        )


@lru_cache(maxsize=8)
def _columns(
    longest_name: int, groups: tuple[str, ...], label: str, shown_labels: tuple[tuple[str, int], ...]
) -> list[Column[AnyRoom]]:
    """Cached, so that the table can tell that only the nodes which changed need drawing."""
    columns = list(_each_column(longest_name, groups, label))
    columns[2:2] = () if label else (_label_column(*one) for one in shown_labels)
    return columns


def _label_widths(context: ViewContext, rooms: Sequence[NodeRoom]) -> tuple[tuple[str, int], ...]:
    labels = context.session.column_settings("nodes").labels
    return tuple((label, max_text_width(room.node.labels.get(label, "") for room in rooms)) for label in labels)


def _label_column(label: str, longest: int) -> Column[AnyRoom]:
    def text(room: AnyRoom) -> str:
        return room.node.labels.get(label, "") if isinstance(room, NodeRoom) else ""

    return sized_name_column(label.rpartition("/")[2], text, longest, least=12)


def _each_column(longest_name: int, groups: Sequence[str], label: str) -> Iterator[Column[AnyRoom]]:
    """The further back a resource stands, the sooner a narrow screen drops it; `r` brings it forward."""
    if label:
        yield sized_name_column(label.rpartition("/")[2], lambda room: room.name, longest_name, least=16)
        yield Column("nodes", lambda room: [(f"{_size(room):,}", "dim")], 5, right=True, sort=_size)
    else:
        yield Column("", _symbol, 1)
        yield sized_name_column("node", lambda room: room.name, longest_name, least=18)
    for place, group in enumerate(groups):
        rank = _Drop.SECOND_RESOURCE if place == 1 else _Drop.FURTHER_RESOURCE * place
        if group == _RECLAIM:
            yield from (replace(_reclaim_column(resource), drop_priority=rank) for resource in MEASURED_RESOURCES)
            continue
        measured = group in MEASURED_RESOURCES
        gauges = max(rank, _Drop.USAGE_GAUGES if measured else _Drop.OTHER_GAUGES)
        yield Column("", partial(room_gauge, resource=group), 8, 16, gauges, resource_title(group), graphic=True)
        for part in ("allocatable", "requested", "free", *["usable"] * bool(label), *["used"] * measured):
            detail = _Drop.ALLOCATABLE if part == "allocatable" else 0
            if place > 1 and not measured and part != "free":
                detail = _Drop.OTHER_DETAIL
            yield replace(_figure_column(group, part), drop_priority=max(rank, detail))
    yield Column("limit", limit_cell, 5, 10, drop_priority=_Drop.LIMIT, sort=lambda room: room.fullness)
    if not label:
        yield Column("standing", _standing, 11, drop_priority=_Drop.STANDING, sort=lambda room: str(_standing(room)))


def _figure_column(resource: str, part: str) -> Column[AnyRoom]:
    return Column(
        _TITLES[part],
        partial(room_cell, part=part, resource=resource),
        max(amount_width(resource), len(_TITLES[part])),
        group=resource_title(resource),
        right=True,
        sort=partial(room_amount, part=part, resource=resource),
    )


def _reclaim_column(resource: str) -> Column[AnyRoom]:
    return Column(
        resource_title(resource).lower(),
        partial(reclaimable_cell, resource=resource),
        amount_width(resource) + 1,
        group=_RECLAIM,
        right=True,
        sort=lambda room: room.reclaimable.free.get(resource) if room.reclaimable else None,
    )


def _size(room: AnyRoom) -> int:
    return room.nodes if isinstance(room, GroupRoom) else 1


def _symbol(room: AnyRoom) -> Line:
    unusable = isinstance(room, NodeRoom) and room.availability is not NodeAvailability.USABLE
    return availability_cell(room.availability, worded=False) if unusable and isinstance(room, NodeRoom) else []


def _standing(room: AnyRoom) -> Line:
    return availability_cell(room.availability) if isinstance(room, NodeRoom) else []
