"""Lines in Braille dots, two across and four down in each cell."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from widgets.chart import peaks
from widgets.gauge import EIGHTHS
from widgets.text import Line, left_and_right, merge_spans

_DOTS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))
"""For the left and the right of a cell, from the bottom up."""
_BLANK = 0x2800


class PlotSeries(NamedTuple):
    values: Sequence[float | None]
    """At even steps. None is a gap."""
    tone: str


class PlotMarker(NamedTuple):
    across: float
    """From 0 to 1."""
    value: float
    glyph: str
    tone: str


@dataclass(frozen=True)
class LinePlot:
    """From zero up. Where two series share a cell, the later has it."""

    series: Sequence[PlotSeries]
    ceiling: float
    label: Callable[[float], str]
    ends: tuple[str, str]
    """What the left and the right stand for."""
    marks: Sequence[PlotMarker] = ()
    strips: Sequence[tuple[str, PlotSeries]] = ()
    """Each a labelled row of bars under the plot, of shares from 0 to 1. A cell shows the largest that falls in it."""

    def __call__(self, width: int, height: int) -> list[Line]:
        top = max([self.ceiling, *(value for one in self.series for value in one.values if value is not None)]) or 1
        rows = max(1, height - 1 - len(self.strips))
        labels = {0: self.label(0), rows - 1: self.label(top)}
        margin = max(map(len, [*labels.values(), *(label for label, _ in self.strips)])) + 2
        columns = max(1, width - margin - 1)
        cells = [[(" ", "")] * columns for _ in range(rows)]
        for values, tone in self.series:
            own: dict[tuple[int, int], int] = {}
            for x, y in _dots(values, 2 * columns - 1, (4 * rows - 1) / top):
                own[x // 2, y // 4] = own.get((x // 2, y // 4), 0) | _DOTS[x % 2][y % 4]
            for (column, row), dots in own.items():
                cells[row][column] = chr(_BLANK + dots), tone
        for mark in self.marks:
            cells[round(min(1, mark.value / top) * (4 * rows - 1)) // 4][round(mark.across * (columns - 1))] = mark[2:]
        lines: list[Line] = [
            [
                (labels.get(row, "").rjust(margin - 1), "dim"),
                ("▕", "faint"),
                *_runs(cells[row]),
            ]
            for row in reversed(range(rows))
        ]
        for label, (shares, tone) in self.strips:
            bars = "".join(EIGHTHS[math.ceil(8 * min(1, peak or 0))] for peak in peaks(shares, columns))
            lines.append([(label.rjust(margin - 1), "dim"), ("▕", "faint"), (bars, tone)])
        return [
            *lines,
            left_and_right([(" " * margin + self.ends[0], "dim")], [(self.ends[1], "dim")], margin + columns),
        ]


def _runs(cells: Line) -> Line:
    return merge_spans([("".join([text for text, _ in run]), tone) for tone, run in groupby(cells, itemgetter(1))])


def _dots(values: Sequence[float | None], last: int, scale: float) -> Iterator[tuple[int, int]]:
    stride = last / max(1, len(values) - 1)
    points = [
        None if value is None else (round(at * stride), round(max(0.0, value) * scale))
        for at, value in enumerate(values)
    ]
    for start, end in pairwise([*points, None]):
        if start:
            yield start
            (x, y), (to_x, to_y) = start, end or start
            steps = max(to_x - x, abs(to_y - y))
            for n in range(1, steps):
                yield x + round((to_x - x) * n / steps), y + round((to_y - y) * n / steps)
