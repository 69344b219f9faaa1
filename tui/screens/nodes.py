"""The Nodes pane: each node's room, or its sum by any label."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache, partial

from tui.cells import STANDINGS, figure_width, sized_name_column
from tui.filtering import Keep
from tui.panels import Listing, ListPanel
from tui.picker import Choice, Choose
from tui.scene import Scene
from tui.screens.node import NodePage
from tui.screens.room_cells import (
    LEGEND,
    limit_cell,
    overcommit_note,
    reclaim_figure,
    room_figure,
    room_gauge,
    standing_cell,
    title_of,
    value,
)
from tui.view import View
from tui.whatif.subjects import NodeGroup
from ullage.headroom.groups import BY_STANDING, AnyRoom, GroupRoom, group_of
from ullage.headroom.rooms import NodeRoom, resources_of
from ullage.headroom.standing import Standing
from ullage.model.resources import MEASURED
from ullage.model.snapshot import METRICS_INPUTS, ROOM_INPUTS, Input
from ullage.model.wording import count, few
from widgets.columns import Column
from widgets.text import Line, widest

_GAUGES_FROM = 140
_RECLAIM = "↺ Reclaim"
_MORE: Line = [("r", "key"), (" other resources", "dim")]
_TITLES = {"allocatable": "alloc", "requested": "req", "free": "free", "usable": "usable", "used": "used"}
_STANDING_LEGEND: Line = [
    span
    for standing in (Standing.NOT_READY, Standing.CORDONED, Standing.TAINTED)
    for span in (STANDINGS[standing], (f" {standing}  ", "dim"))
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


class Nodes(View):
    inputs = (*ROOM_INPUTS, *METRICS_INPUTS)

    def __init__(self, within: tuple[str, str] | None = None, by_free: str = "", among: Collection[str] = ()) -> None:
        """`within` is a label and one of its values. `by_free` is a resource to put first and sort by."""
        super().__init__(
            "=".join(within) if within else by_free or few(among, 1) or "Nodes", ListPanel("Nodes", self._listing)
        )
        self._within, self._among, self._first, self._label = within, among, by_free, ""
        self._groups: list[str] = []
        self._rooms: Sequence[NodeRoom] = ()
        if by_free:
            self.active.sort_by(f"{title_of(by_free)} free", descending=True)

    def subject(self) -> object:
        row = self.active.selected
        if isinstance(row, GroupRoom):
            return NodeGroup(
                self._label, row.name, [room.node for room in self._rooms if group_of(room, self._label) == row.name]
            )
        return row

    def action_resources(self) -> None:
        if self._groups:
            self._first = self._groups[1 % len(self._groups)]

    def action_group(self) -> Choose:
        def by(label: str) -> None:
            self._label = label
            self.active.rewind()

        values = defaultdict(set)
        for room in self._rooms:
            for label, text in room.node.labels.items():
                values[label].add(text)
        choices = [
            Choice(BY_STANDING, "usable, tainted, cordoned, not ready", partial(by, BY_STANDING)),
            *(Choice(label, count(len(values[label]), "value"), partial(by, label)) for label in sorted(values)),
        ]
        ungroup = [Choice("nothing", "one row a node", partial(by, ""))] if self._label else []
        return Choose("Group by", ungroup + choices)

    def _listing(self, scene: Scene, keep: Keep) -> Listing[AnyRoom]:
        label = self._label
        rooms = self._rooms = [
            room
            for room in scene.rooms
            if (not self._within or group_of(room, self._within[0]) == self._within[1])
            and (not self._among or room.name in self._among)
            and keep(f"{room.name} {room.standing} {group_of(room, label) if label else ''}", room.node.labels)
        ]
        total = next(iter(scene.groups(rooms)), None)
        rows: Sequence[AnyRoom] = scene.groups(rooms, label) if label else rooms
        groups = resources_of(scene.total, notable=True) + [_RECLAIM] * bool(scene.total.reclaimable)
        groups += [resource for resource in resources_of(scene.total) if resource not in groups]
        at = groups.index(self._first) if self._first in groups else 0
        self._groups = groups[at:] + groups[:at]
        shown = (
            count(len(rooms), "node") if len(rooms) == len(scene.rooms) else f"{len(rooms):,} of {len(scene.rooms):,}"
        )
        return Listing(
            _columns(widest(row.name for row in rows), tuple(self._groups), label, _label_widths(scene, rooms)),
            rows,
            lambda room: room.name,
            scene.why_empty((Input.NODES,), "No nodes"),
            lambda room: Nodes(within=(label, room.name)) if label else NodePage(room.name),
            total=total,
            legend=(overcommit_note(rooms) or ([] if label else _STANDING_LEGEND))
            + [(" ", "")]
            + (LEGEND if self.size.width >= _GAUGES_FROM else _MORE),
            detail=(f"{shown} by {label}" if label else shown) if scene.rooms else "",
        )


@lru_cache(maxsize=8)
def _columns(
    longest_name: int, groups: tuple[str, ...], label: str, shown_labels: tuple[tuple[str, int], ...]
) -> list[Column[AnyRoom]]:
    """Cached, so that the table can tell that only the nodes which changed need drawing."""
    columns = list(_each_column(longest_name, groups, label))
    columns[2:2] = () if label else (_label_column(*one) for one in shown_labels)
    return columns


def _label_widths(scene: Scene, rooms: Sequence[NodeRoom]) -> tuple[tuple[str, int], ...]:
    labels = scene.columns("nodes").labels
    return tuple((label, widest(room.node.labels.get(label, "") for room in rooms)) for label in labels)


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
            yield from (replace(_reclaim_column(resource), optional=rank) for resource in MEASURED)
            continue
        measured = group in MEASURED
        gauges = max(rank, _Drop.USAGE_GAUGES if measured else _Drop.OTHER_GAUGES)
        yield Column("", partial(room_gauge, resource=group), 8, 16, gauges, title_of(group), picture=True)
        for part in ("allocatable", "requested", "free", *["usable"] * bool(label), *["used"] * measured):
            detail = _Drop.ALLOCATABLE if part == "allocatable" else 0
            if place > 1 and not measured and part != "free":
                detail = _Drop.OTHER_DETAIL
            yield replace(_figure_column(group, part), optional=max(rank, detail))
    yield Column("limit", limit_cell, 5, 10, optional=_Drop.LIMIT, sort=lambda room: room.fullness)
    if not label:
        yield Column("standing", _standing, 11, optional=_Drop.STANDING, sort=lambda room: str(_standing(room)))


def _figure_column(resource: str, part: str) -> Column[AnyRoom]:
    return Column(
        _TITLES[part],
        partial(room_figure, part=part, resource=resource),
        max(figure_width(resource), len(_TITLES[part])),
        group=title_of(resource),
        right=True,
        sort=partial(value, part=part, resource=resource),
    )


def _reclaim_column(resource: str) -> Column[AnyRoom]:
    return Column(
        title_of(resource).lower(),
        partial(reclaim_figure, resource=resource),
        figure_width(resource) + 1,
        group=_RECLAIM,
        right=True,
        sort=lambda room: room.reclaimable.free.get(resource) if room.reclaimable else None,
    )


def _size(room: AnyRoom) -> int:
    return room.nodes if isinstance(room, GroupRoom) else 1


def _symbol(room: AnyRoom) -> Line:
    unusable = isinstance(room, NodeRoom) and room.standing is not Standing.USABLE
    return standing_cell(room.standing, worded=False) if unusable and isinstance(room, NodeRoom) else []


def _standing(room: AnyRoom) -> Line:
    return standing_cell(room.standing) if isinstance(room, NodeRoom) else []
