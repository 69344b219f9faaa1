"""An area chart, drawn in block characters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from widgets.gauge import EIGHTHS
from widgets.text import Line

MARK = "╌"
"""The character of the dashed line."""
Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class AreaChart:
    """A drawing of values over time, filled from zero, with an optional dashed line across it."""

    values: Sequence[int | None]
    """The values at even steps of time. None leaves a blank."""
    ceiling: int
    """The top of the chart, unless a value is higher."""
    mark: int | None
    """The value at which the dashed line is drawn."""
    label: Callable[[int], str]
    """Formats a value for the axis."""

    def __call__(self, width: int, height: int) -> list[Line]:
        top = max(1, self.ceiling, self.mark or 0, *filter(None, self.values))
        labels = {0: self.label(0), height - 1: self.label(top)}
        mark_row = None
        if self.mark is not None:
            mark_row = min(height - 1, self.mark * height // top)
            labels.setdefault(mark_row, self.label(self.mark))
        margin = max(map(len, labels.values())) + 1
        # Each bar's height in eighths of a row. A known zero gets one eighth, to set it apart from a blank.
        bars = [
            0 if value is None else max(1, round(value * height * 8 / top))
            for value in peaks(self.values, width - margin)
        ]
        return [
            [(labels.get(row, "").rjust(margin - 1) + " ", "dim"), *_chart_row(bars, row, dashed=row == mark_row)]
            for row in reversed(range(height))
        ]


def peaks(values: Sequence[Number | None], columns: int) -> list[Number | None]:
    """Return one value for each column: the largest of those that fall in it, so that no spike is averaged away."""
    largest = []
    for column in range(columns):
        start = column * len(values) // columns
        end = max(start + 1, (column + 1) * len(values) // columns)
        largest.append(max((value for value in values[start:end] if value is not None), default=None))
    return largest


def _chart_row(bars: Sequence[int], row: int, *, dashed: bool) -> Line:
    line = []
    for bar in bars:
        eighths = max(0, min(8, bar - 8 * row))
        if dashed and eighths in (0, 8):
            line.append((MARK, "area inverse" if eighths else "dim"))
        else:
            line.append((EIGHTHS[eighths], "area"))
    return line
