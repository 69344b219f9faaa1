"""A line plot, drawn in Braille characters. Each character is a grid of dots, two across and four high."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

from widgets.chart import peaks
from widgets.gauge import EIGHTHS
from widgets.text import Line, left_and_right, merge_spans

_DOTS_ACROSS = 2
_DOTS_HIGH = 4
_DOT_BITS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))
"""The bit for each dot of a Braille character: the left column and then the right, each from the bottom up."""
_EMPTY_BRAILLE = 0x2800
_AXIS = ("▕", "faint")


class PlotSeries(NamedTuple):
    """One line of a plot."""

    values: Sequence[float | None]
    """The values at even steps from left to right. None breaks the line."""
    tone: str


class PlotMarker(NamedTuple):
    """A symbol at one point of a plot."""

    across: float
    """Its horizontal position, from 0 at the left to 1 at the right."""
    value: float
    glyph: str
    tone: str


@dataclass(frozen=True)
class LinePlot:
    """A drawing of lines on an axis that starts at zero. Where two lines cross, the later one is in front."""

    series: Sequence[PlotSeries]
    ceiling: float
    """The top of the plot, unless a value is higher."""
    label: Callable[[float], str]
    """Formats a value for the vertical axis."""
    ends: tuple[str, str]
    """The labels for the left and right ends of the horizontal axis."""
    marks: Sequence[PlotMarker] = ()
    strips: Sequence[tuple[str, PlotSeries]] = ()
    """Labelled rows of bars below the plot. Their values are from 0 to 1, and a bar shows the largest in its column."""

    def __call__(self, width: int, height: int) -> list[Line]:
        values = (value for series in self.series for value in series.values if value is not None)
        top = max([self.ceiling, *values]) or 1
        rows = max(1, height - 1 - len(self.strips))
        axis_labels = {0: self.label(0), rows - 1: self.label(top)}
        strip_labels = [label for label, _ in self.strips]
        margin = max(map(len, [*axis_labels.values(), *strip_labels])) + 2
        columns = max(1, width - margin - 1)

        cells = self._plot_cells(columns, rows, top)
        lines: list[Line] = [
            [(axis_labels.get(row, "").rjust(margin - 1), "dim"), _AXIS, *_merge_cells(cells[row])]
            for row in reversed(range(rows))
        ]
        for label, strip in self.strips:
            bars = "".join(EIGHTHS[math.ceil(8 * min(1, peak or 0))] for peak in peaks(strip.values, columns))
            lines.append([(label.rjust(margin - 1), "dim"), _AXIS, (bars, strip.tone)])
        left, right = self.ends
        lines.append(left_and_right([(" " * margin + left, "dim")], [(right, "dim")], margin + columns))
        return lines

    def _plot_cells(self, columns: int, rows: int, top: float) -> list[Line]:
        """Return the character and tone of every cell, with the bottom row first."""
        cells = [[(" ", "")] * columns for _ in range(rows)]
        max_x = _DOTS_ACROSS * columns - 1
        max_y = _DOTS_HIGH * rows - 1
        for series in self.series:
            bits_by_cell: dict[tuple[int, int], int] = {}
            for x, y in _line_dots(series.values, max_x, max_y / top):
                cell = (x // _DOTS_ACROSS, y // _DOTS_HIGH)
                bits_by_cell[cell] = bits_by_cell.get(cell, 0) | _DOT_BITS[x % _DOTS_ACROSS][y % _DOTS_HIGH]
            for (column, row), bits in bits_by_cell.items():
                cells[row][column] = (chr(_EMPTY_BRAILLE + bits), series.tone)
        for marker in self.marks:
            row = round(min(1, marker.value / top) * max_y) // _DOTS_HIGH
            column = round(marker.across * (columns - 1))
            cells[row][column] = (marker.glyph, marker.tone)
        return cells


def _merge_cells(cells: Line) -> Line:
    """Return a row of one-character cells as few spans. Grouping first is much faster than `merge_spans` alone."""
    runs = groupby(cells, itemgetter(1))
    return merge_spans([("".join([text for text, _ in run]), tone) for tone, run in runs])


def _line_dots(values: Sequence[float | None], max_x: int, y_scale: float) -> Iterator[tuple[int, int]]:
    """Yield the position of a dot for each value, and of the dots that join it to the next value."""
    x_scale = max_x / max(1, len(values) - 1)
    points = [
        None if value is None else (round(index * x_scale), round(max(0.0, value) * y_scale))
        for index, value in enumerate(values)
    ]
    for start, end in pairwise([*points, None]):
        if start is None:
            continue
        yield start
        if end is None:
            continue
        x, y = start
        end_x, end_y = end
        steps = max(end_x - x, abs(end_y - y))
        for step in range(1, steps):
            yield x + round((end_x - x) * step / steps), y + round((end_y - y) * step / steps)
