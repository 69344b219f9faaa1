from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from widgets.gauge import EIGHTHS
from widgets.text import Line

MARK = "╌"
Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class AreaChart:
    """Values over time, from zero up to a ceiling, with a dashed line at a mark. None is a gap."""

    values: Sequence[int | None]
    ceiling: int
    mark: int | None
    label: Callable[[int], str]

    def __call__(self, width: int, height: int) -> list[Line]:
        top = max(1, self.ceiling, self.mark or 0, *filter(None, self.values))
        mark_row = None if self.mark is None else min(height - 1, self.mark * height // top)
        labels = {0: self.label(0), height - 1: self.label(top)}
        if self.mark is not None and mark_row not in labels:
            labels[mark_row or 0] = self.label(self.mark)
        margin = max(map(len, labels.values())) + 1
        levels = [
            None if v is None else max(1, round(v * height * 8 / top)) for v in peaks(self.values, width - margin)
        ]
        return [
            [(labels.get(row, "").rjust(margin - 1) + " ", "dim"), *_row(levels, row, marked=row == mark_row)]
            for row in reversed(range(height))
        ]


def peaks(values: Sequence[Number | None], columns: int) -> list[Number | None]:
    """Where values share a column the largest shows, so that a spike is never averaged away."""
    edges = [(c * len(values) // columns, (c + 1) * len(values) // columns) for c in range(columns)]
    buckets = (values[start : max(start + 1, end)] for start, end in edges)
    return [max((value for value in bucket if value is not None), default=None) for bucket in buckets]


def _row(levels: Sequence[int | None], row: int, *, marked: bool) -> Line:
    line = []
    for level in levels:
        eighths = max(0, min(8, (level or 0) - 8 * row))
        if marked and eighths in (0, 8):
            line.append((MARK, "area inverse" if eighths else "dim"))
        else:
            line.append((EIGHTHS[eighths], "area"))
    return line
