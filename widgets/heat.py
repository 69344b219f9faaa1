"""A heat map in which height as well as tone tells how full a cell is, so that it reads without colour."""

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


def heat_cell(share: float) -> Span:
    if 0 < share < 1:
        return EIGHTHS[1 + int(share * 6)], "warn"
    return ("▇", "area") if share >= 1 else (TRACK, "dim")


@dataclass(frozen=True)
class HeatMap:
    """Groups of shares. Where they don't all fit, a cell is a group's mean, or that of several groups."""

    groups: Sequence[Sequence[float]]
    group_name: str

    def __call__(self, width: int, height: int) -> list[Line]:
        lines: list[Line] = [[]]
        for group in self.groups:
            if lines[-1] and len(lines[-1]) + len(group) + 2 > width:
                lines.append([])
            lines[-1] += [(" ", ""), *map(heat_cell, group)]
            if len(lines) > height or len(lines[-1]) > width:
                return self._coarse(max(1, width - 2), max(1, height - 1))
        return lines

    def _coarse(self, width: int, height: int) -> list[Line]:
        each = -(-len(self.groups) // (width * height))
        starts = range(0, len(self.groups), each)
        cells = [heat_cell(fmean(share for group in self.groups[at : at + each] for share in group)) for at in starts]
        scale = f" a cell is {f'{each} {self.group_name}s' if each > 1 else f'a {self.group_name}'}"
        return [*([(" ", ""), *cells[at : at + width]] for at in range(0, len(cells), width)), [(scale, "dim")]]
