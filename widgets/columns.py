"""Columns as data, and how they share a width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Generic, TypeVar

from widgets.text import Cut, Line, fit, merge_spans

Row = TypeVar("Row")
Cell = Line | Callable[[int], Line]
"""A function is for what stretches, such as a gauge; it is given the width."""


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row], Cell]
    width: int
    """The least that it is worth showing at."""
    max_width: int = 0
    """How wide it may grow where there is room."""
    drop_priority: int = 0
    """In a narrow table the highest number goes first, with all that share it. Zero stays."""
    group: str = ""
    right: bool = False
    graphic: bool = False
    """A gauge or the like: it grows last, and is left out of text."""
    cut: Cut = "end"
    sort: Callable[[Row], Any] | None = None
    """Gives None for a row whose value is unknown."""

    @property
    def name(self) -> str:
        return f"{self.group} {self.title}".strip()


@dataclass(frozen=True)
class PlacedColumn(Generic[Row]):
    column: Column[Row]
    gap: int
    width: int


def lay_out(columns: Sequence[Column[Row]], width: int) -> list[PlacedColumn[Row]]:
    kept = list(columns)
    while _least(kept) > width and (rank := max((column.drop_priority for column in kept), default=0)):
        kept = [column for column in kept if column.drop_priority != rank]
    widths, gaps = [column.width for column in kept], _gaps(kept)
    spare = width - _least(kept)
    if spare < 0:
        widest = widths.index(max(widths))
        widths[widest] = max(1, widths[widest] + spare)
    for pictures in (False, True):
        # Names and messages take the spare room first, then the gaps, then the pictures.
        growers = [at for at, column in enumerate(kept) if column.graphic is pictures]
        while spare > 0 and (growing := [at for at in growers if widths[at] < kept[at].max_width][:spare]):
            for at in growing:
                widths[at] += 1
            spare -= len(growing)
        if spare >= len(kept) - 1:
            gaps, spare = [gap + bool(gap) for gap in gaps], spare - len(kept) + 1
    return list(map(PlacedColumn, kept, gaps, widths))


def _gaps(columns: Sequence[Column[Row]]) -> list[int]:
    """Groups stand a little apart."""
    return [0 if at == 0 else 1 + (column.group != columns[at - 1].group) for at, column in enumerate(columns)]


def _least(columns: Sequence[Column[Row]]) -> int:
    return sum(column.width for column in columns) + sum(_gaps(columns))


def row_line(layout: Sequence[PlacedColumn[Row]], row: Row, width: int) -> Line:
    line: Line = []
    for placed in layout:
        column, cell = placed.column, placed.column.cell(row)
        line.append((" " * placed.gap, ""))
        line += fit(cell(placed.width) if callable(cell) else cell, placed.width, right=column.right, cut=column.cut)
    return fit(merge_spans(line), width)


def header_lines(layout: Sequence[PlacedColumn[Row]], sorted_by: str, *, descending: bool) -> list[Line]:
    titles: Line = []
    for placed in layout:
        column, gap = placed.column, " " * placed.gap
        title = column.title
        if sorted_by and column.name == sorted_by:
            arrow = "▾" if descending else "▴"
            if len(title) < placed.width:
                title = arrow + title if column.right else title + arrow
            else:
                gap = gap[:-1] + arrow * bool(gap)
        tone = "accent" if sorted_by and column.name == sorted_by else "dim"
        titles += [(gap, tone), *fit([(title, tone)], placed.width, right=column.right)]
    if not any(placed.column.group for placed in layout):
        return [titles]
    groups: Line = []
    for group, run in groupby(layout, key=lambda placed: placed.column.group):
        members = list(run)
        span = sum(placed.gap + placed.width for placed in members) - members[0].gap
        rule = [(group, "strong"), ((" " + "─" * span)[: max(0, span - len(group))], "faint")] if group else []
        groups += [(" " * members[0].gap, ""), *fit(rule, span)]
    return [groups, titles]
