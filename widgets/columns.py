"""The columns of a table: how they are declared, how they share the width, and how a row or the header is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, Generic, TypeVar

from widgets.text import Cut, Line, fit, merge_spans

Row = TypeVar("Row")
Cell = Line | Callable[[int], Line]
"""The content of a cell. Content that stretches, such as a gauge, is a function that takes the cell's width."""


@dataclass(frozen=True)
class Column(Generic[Row]):
    """One column of a table: its title, how to draw its cells, and how wide it may be."""

    title: str
    cell: Callable[[Row], Cell]
    width: int
    """The smallest width at which the column is still worth showing."""
    max_width: int = 0
    """How wide the column may grow when the table has width to spare."""
    drop_priority: int = 0
    """A table that is too narrow drops all columns of the highest priority first. Priority 0 is never dropped."""
    group: str = ""
    """A heading that neighbouring columns share, shown above their titles."""
    right: bool = False
    """Whether the cells are aligned to the right, as numbers are."""
    graphic: bool = False
    """Whether the cells are gauges or the like. Such a column grows last, and is left out of copied text."""
    cut: Cut = "end"
    sort: Callable[[Row], Any] | None = None
    """Returns the value to sort a row by, or None if it is unknown. Without it, the column cannot be sorted."""

    @property
    def name(self) -> str:
        """The group and the title together, such as `CPU free`."""
        return f"{self.group} {self.title}".strip()


@dataclass(frozen=True)
class PlacedColumn(Generic[Row]):
    """A column with the width that it was given, and the number of blank cells before it."""

    column: Column[Row]
    gap: int
    width: int


def lay_out(columns: Sequence[Column[Row]], width: int) -> list[PlacedColumn[Row]]:
    """Return the columns that fit in this width. Spare width goes to text first, then to gaps, then to graphics."""
    columns = _columns_that_fit(columns, width)
    widths = [column.width for column in columns]
    gaps = _gaps(columns)
    spare = width - _min_width(columns)
    if spare < 0:
        widest = widths.index(max(widths))
        widths[widest] = max(1, widths[widest] + spare)
    gap_count = len(columns) - 1
    for graphic in (False, True):
        spare = _grow(columns, widths, spare, graphic=graphic)
        if spare >= gap_count:
            gaps = [gap + 1 if gap else 0 for gap in gaps]
            spare -= gap_count
    return list(map(PlacedColumn, columns, gaps, widths))


def _columns_that_fit(columns: Sequence[Column[Row]], width: int) -> Sequence[Column[Row]]:
    while _min_width(columns) > width:
        highest = max((column.drop_priority for column in columns), default=0)
        if highest == 0:
            break
        columns = [column for column in columns if column.drop_priority != highest]
    return columns


def _grow(columns: Sequence[Column[Row]], widths: list[int], spare: int, *, graphic: bool) -> int:
    """Widen the graphic or the text columns in `widths`, one cell each in turn. Return the width that is left."""
    growing = [index for index, column in enumerate(columns) if column.graphic is graphic]
    while spare > 0 and growing:
        growing = [index for index in growing if widths[index] < columns[index].max_width][:spare]
        for index in growing:
            widths[index] += 1
        spare -= len(growing)
    return spare


def _gaps(columns: Sequence[Column[Row]]) -> list[int]:
    """Return the blank cells before each column: none before the first, two between groups, else one."""
    if not columns:
        return []
    return [0, *(1 if left.group == right.group else 2 for left, right in pairwise(columns))]


def _min_width(columns: Sequence[Column[Row]]) -> int:
    return sum(column.width for column in columns) + sum(_gaps(columns))


def row_line(layout: Sequence[PlacedColumn[Row]], row: Row, width: int) -> Line:
    """Return one row of the table, exactly `width` cells wide."""
    line: Line = []
    for placed in layout:
        column = placed.column
        cell = column.cell(row)
        line.append((" " * placed.gap, ""))
        line += fit(cell(placed.width) if callable(cell) else cell, placed.width, right=column.right, cut=column.cut)
    return fit(merge_spans(line), width)


def header_lines(layout: Sequence[PlacedColumn[Row]], sorted_by: str, *, descending: bool) -> list[Line]:
    """Return the line of titles, below a line of group headings if any column has a group."""
    titles: Line = []
    for placed in layout:
        if sorted_by and placed.column.name == sorted_by:
            titles += _sorted_title(placed, "▾" if descending else "▴")
        else:
            titles += _title(placed, " " * placed.gap, placed.column.title, "dim")
    if any(placed.column.group for placed in layout):
        return [_group_headings(layout), titles]
    return [titles]


def _title(placed: PlacedColumn[Row], gap: str, title: str, tone: str) -> Line:
    return [(gap, tone), *fit([(title, tone)], placed.width, right=placed.column.right)]


def _sorted_title(placed: PlacedColumn[Row], arrow: str) -> Line:
    """Return a title with the sort arrow beside it. If the title fills its column, the arrow goes in the gap."""
    gap = " " * placed.gap
    title = placed.column.title
    if len(title) < placed.width:
        title = arrow + title if placed.column.right else title + arrow
    elif gap:
        gap = gap[:-1] + arrow
    return _title(placed, gap, title, "accent")


def _group_headings(layout: Sequence[PlacedColumn[Row]]) -> Line:
    line: Line = []
    for group, members in groupby(layout, key=lambda placed: placed.column.group):
        first, *others = members
        width = first.width + sum(placed.gap + placed.width for placed in others)
        rule = (" " + "─" * width)[: max(0, width - len(group))]
        heading = [(group, "strong"), (rule, "faint")] if group else []
        line += [(" " * first.gap, ""), *fit(heading, width)]
    return line
