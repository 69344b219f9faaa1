"""Which columns the Nodes pane shows, how wide they are, and which of them a narrow terminal drops first."""

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache, partial

from tui.nodes.cells import availability_symbol, reclaimable_cell, resource_title, room_gauge
from tui.nodes.columns import AVAILABILITY, LIMIT, NAME, NODE_COUNT, figure_column
from tui.nodes.figures import ALLOCATABLE, FREE, REQUESTED, USABLE, USED
from tui.shell.cells import amount_width, sized_name_column
from ullage.headroom.availability import NodeAvailability
from ullage.headroom.groups import AnyRoom
from ullage.headroom.rooms import NodeRoom
from ullage.model.resources import MEASURED_RESOURCES
from widgets.columns import Column
from widgets.text import Line

RECLAIM_SECTION = "↺ Reclaim"
"""The heading of the columns for reclaimable CPU and memory. It takes its turn among the resources."""


class _DropPriority(IntEnum):
    """The order in which a narrow table drops columns. The highest goes first."""

    SECOND_SECTION = 1
    LIMIT = 2
    ALLOCATABLE = 3
    PER_LATER_SECTION = 10
    """A section after the second has this times its index."""
    MEASURED_GAUGES = 45
    """The gauges of CPU and memory."""
    OTHER_FIGURES = 46
    """Every figure but `free`, for a later section that is not CPU or memory."""
    AVAILABILITY = 150
    OTHER_GAUGES = 200


@lru_cache(maxsize=8)
def pane_columns(
    name_width: int, sections: tuple[str, ...], group_label: str, label_widths: tuple[tuple[str, int], ...]
) -> list[Column[AnyRoom]]:
    """Return the pane's columns. They are cached, since the table redraws every row when it is given new ones.

    `sections` are the resources, in order. `group_label` is the label that nodes are grouped by, if any.
    `label_widths` has each label that the user's settings give a column, with the width of its longest value.
    """
    if group_label:
        columns = [
            sized_name_column(_without_prefix(group_label), NAME.value, name_width, least=16),
            NODE_COUNT.in_console(width=5, tone="dim", right=True),
        ]
    else:
        columns = [
            Column("", _symbol_unless_usable, width=1),
            sized_name_column(NAME.shown_title, NAME.value, name_width, least=18),
            *(_label_column(label, width) for label, width in label_widths),
        ]
    for index, section in enumerate(sections):
        if section == RECLAIM_SECTION:
            columns += [_reclaimable_column(resource, _section_priority(index)) for resource in MEASURED_RESOURCES]
        else:
            columns += _resource_columns(section, index, grouped=bool(group_label))
    columns.append(LIMIT.in_console(width=5, max_width=10, drop_priority=_DropPriority.LIMIT))
    if not group_label:
        columns.append(AVAILABILITY.in_console(width=11, drop_priority=_DropPriority.AVAILABILITY))
    return columns


def _section_priority(index: int) -> int:
    """Return the drop priority of a whole section. The further right it is, the sooner it goes; the first stays."""
    return _DropPriority.SECOND_SECTION if index == 1 else _DropPriority.PER_LATER_SECTION * index


def _resource_columns(resource: str, index: int, *, grouped: bool) -> Iterator[Column[AnyRoom]]:
    heading = resource_title(resource)
    is_measured = resource in MEASURED_RESOURCES
    section_priority = _section_priority(index)
    gauge_priority = _DropPriority.MEASURED_GAUGES if is_measured else _DropPriority.OTHER_GAUGES
    gauge = partial(room_gauge, resource=resource)
    yield Column(
        "",
        gauge,
        width=8,
        max_width=16,
        drop_priority=max(section_priority, gauge_priority),
        group=heading,
        graphic=True,
    )

    figures = [ALLOCATABLE, REQUESTED, FREE]
    if grouped:
        figures.append(USABLE)
    if is_measured:
        figures.append(USED)
    for figure in figures:
        priority = section_priority
        if index > 1 and not is_measured and figure is not FREE:
            priority = max(priority, _DropPriority.OTHER_FIGURES)
        elif figure is ALLOCATABLE:
            priority = max(priority, _DropPriority.ALLOCATABLE)
        width = max(amount_width(resource), len(figure.title))
        yield figure_column(figure, resource).in_console(width=width, drop_priority=priority, group=heading, right=True)


def _reclaimable_column(resource: str, drop_priority: int) -> Column[AnyRoom]:
    return Column(
        resource_title(resource).lower(),
        partial(reclaimable_cell, resource=resource),
        width=amount_width(resource) + 1,
        drop_priority=drop_priority,
        group=RECLAIM_SECTION,
        right=True,
        sort=lambda room: room.reclaimable.free.get(resource) if room.reclaimable else None,
    )


def _label_column(label: str, width: int) -> Column[AnyRoom]:
    def label_value(room: AnyRoom) -> str:
        return room.node.labels.get(label, "") if isinstance(room, NodeRoom) else ""

    return sized_name_column(_without_prefix(label), label_value, width, least=12)


def _without_prefix(label: str) -> str:
    """Return `zone` for `topology.kubernetes.io/zone`."""
    _, _, name = label.rpartition("/")
    return name


def _symbol_unless_usable(room: AnyRoom) -> Line:
    if isinstance(room, NodeRoom) and room.availability is not NodeAvailability.USABLE:
        return availability_symbol(room.availability)
    return []
