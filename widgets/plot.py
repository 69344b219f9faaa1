"""Lines in Braille dots, two across and four down in each cell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from widgets.text import Line, apart

_DOTS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))
"""For the left and the right of a cell, from the bottom up."""
_BLANK = 0x2800


class Series(NamedTuple):
    values: Sequence[float | None]
    """At even steps. None is a gap."""
    tone: str


@dataclass(frozen=True)
class LinePlot:
    """From zero up. Where two series share a cell, the later has it."""

    series: Sequence[Series]
    ceiling: float
    label: Callable[[float], str]
    ends: tuple[str, str]
    """What the left and the right stand for."""

    def __call__(self, width: int, height: int) -> list[Line]:
        top = max([self.ceiling, *(value for one in self.series for value in one.values if value is not None)]) or 1
        rows = max(1, height - 1)
        labels = {0: self.label(0), rows - 1: self.label(top)}
        margin = max(map(len, labels.values())) + 2
        columns = max(1, width - margin - 1)
        cells: dict[tuple[int, int], tuple[int, str]] = {}
        for values, tone in self.series:
            own: dict[tuple[int, int], int] = {}
            for x, y in _dots(values, 2 * columns - 1, (4 * rows - 1) / top):
                own[x // 2, y // 4] = own.get((x // 2, y // 4), 0) | _DOTS[x % 2][y % 4]
            cells |= {place: (dots, tone) for place, dots in own.items()}
        lines: list[Line] = [
            [(labels.get(row, "").rjust(margin - 1), "dim"), ("▕", "faint")]
            + [(chr(_BLANK + cell[0]), cell[1]) if (cell := cells.get((x, row))) else (" ", "") for x in range(columns)]
            for row in reversed(range(rows))
        ]
        return [*lines, apart([(" " * margin + self.ends[0], "dim")], [(self.ends[1], "dim")], margin + columns)]


def _dots(values: Sequence[float | None], last: int, scale: float) -> Iterator[tuple[int, int]]:
    points = [
        None if value is None else (at * last / max(1, len(values) - 1), max(0.0, value) * scale)
        for at, value in enumerate(values)
    ]
    for start, end in pairwise([*points, None]):
        if start:
            across, up = (to - since for since, to in zip(start, end or start, strict=True))
            steps = int(max(across, abs(up))) + 1
            yield from ((round(start[0] + across * n / steps), round(start[1] + up * n / steps)) for n in range(steps))
