"""A heat map. A cell shows how full it is by its height as well as its colour, so it can be read without colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from widgets.gauge import EIGHTHS, TRACK
from widgets.text import Line, Span

LEGEND: Line = [
    (TRACK, "dim"),
    (" idle  ", "dim"),
    ("▄", "warn"),
    (" in part  ", "dim"),
    ("▇", "area"),
    (" full", "dim"),
]
_PARTIAL_BARS = EIGHTHS[1:7]


def heat_cell(share: float) -> Span:
    """Return the cell for something that is this full, from 0 to 1."""
    if share >= 1:
        return "▇", "area"
    if share > 0:
        return _PARTIAL_BARS[int(share * len(_PARTIAL_BARS))], "warn"
    return TRACK, "dim"


@dataclass(frozen=True)
class HeatMap:
    """A drawing with a cell for each share, in groups. If they do not all fit, a cell is the mean of whole groups."""

    groups: Sequence[Sequence[float]]
    group_name: str
    """What a group is, such as "node", for the line that gives the scale."""

    def __call__(self, width: int, height: int) -> list[Line]:
        lines: list[Line] = [[]]
        for group in self.groups:
            if lines[-1] and len(lines[-1]) + len(group) + 2 > width:
                lines.append([])
            lines[-1] += [(" ", ""), *map(heat_cell, group)]
            if len(lines) > height or len(lines[-1]) > width:
                return self._draw_means(max(1, width - 2), max(1, height - 1))
        return lines

    def _draw_means(self, width: int, height: int) -> list[Line]:
        groups_per_cell = math.ceil(len(self.groups) / (width * height))
        cells = []
        for start in range(0, len(self.groups), groups_per_cell):
            shares = (share for group in self.groups[start : start + groups_per_cell] for share in group)
            cells.append(heat_cell(fmean(shares)))
        lines = [[(" ", ""), *cells[start : start + width]] for start in range(0, len(cells), width)]
        scale = f"{groups_per_cell} {self.group_name}s" if groups_per_cell > 1 else f"a {self.group_name}"
        return [*lines, [(f" a cell is {scale}", "dim")]]
