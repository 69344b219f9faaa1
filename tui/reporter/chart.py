"""The Reporter pane's chart: a node's spare capacity (raw headroom) over time, against what Katalyst would report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ullage.reporter.formatting import format_size
from ullage.reporter.history import SampleSeries, ValueArray, from_nanoseconds
from widgets.plot import LinePlot, PlotSeries
from widgets.text import Line

_DOTS_PER_CELL = 2
_LABEL_WIDTH = 8
_MAX_SAMPLE_AGE_IN_PERIODS = 2
_FULL_BAR_SHARE = 0.25
"""An over-promise of this share of the chart's height fills its bar in the strip under the chart."""
_MIN_BAR = 1 / 8
"""The lowest bar that a block character can show."""


class ReportLine(NamedTuple):
    """What the agent would report under one set of settings, at the time of each sample."""

    label: str
    tone: str
    values: ValueArray


class _DotSamples(NamedTuple):
    """For each column of dots in the chart, the range of samples that it covers."""

    starts: np.ndarray
    stops: np.ndarray
    has_data: np.ndarray


@dataclass(frozen=True)
class HeadroomChart:
    """A drawing of the raw headroom and the reports. Under it, a strip for each report shows where it was too high."""

    resource: str
    samples: SampleSeries
    reports: Sequence[ReportLine]
    span: tuple[int, int]
    """The first and last time shown, in nanoseconds since 1970."""

    def __call__(self, width: int, height: int) -> list[Line]:
        raw = self.samples.values
        dots = self._dot_samples(width)
        excesses = [np.nan_to_num(report.values - raw) for report in self.reports]
        # Where a dot covers several samples, show the worst: the last report's largest excess, or the lowest headroom.
        badness = np.where(np.isnan(raw), -np.inf, excesses[-1] if excesses else -raw)
        ranges = zip(dots.starts.tolist(), dots.stops.tolist(), strict=True)
        shown_samples = [start + int(badness[start:stop].argmax()) for start, stop in ranges]
        top = max(1.0, float(np.nan_to_num(raw).max()))

        def line(values: ValueArray, tone: str) -> PlotSeries:
            shown_values = np.where(dots.has_data, values[shown_samples], np.nan).tolist()
            return PlotSeries([None if np.isnan(value) else value for value in shown_values], tone)

        def strip(excess: ValueArray) -> PlotSeries:
            worst_excesses = np.maximum.reduceat(excess[: dots.stops[-1]], dots.starts)
            bars = np.where(dots.has_data, worst_excesses / (_FULL_BAR_SHARE * top), 0)
            return PlotSeries(np.where(bars < _MIN_BAR, 0, bars).tolist(), "bad")

        start, end = map(from_nanoseconds, self.span)
        plot = LinePlot(
            [line(raw, "dim"), *(line(report.values, report.tone) for report in self.reports)],
            top,
            partial(format_size, self.resource),
            (f"{start:%a %H:%M}", f"{end:%a %H:%M} UTC"),
            strips=[(report.label, strip(excess)) for report, excess in zip(self.reports, excesses, strict=True)],
        )
        return plot(width, height)

    def _dot_samples(self, width: int) -> _DotSamples:
        """Share the samples out between the dots. A dot with none repeats the previous one, unless that is too old."""
        times = self.samples.times
        edge_times = np.linspace(*self.span, max(3, _DOTS_PER_CELL * (width - _LABEL_WIDTH)))
        edges = np.searchsorted(times, edge_times, side="right")
        latest_samples = edges[1:] - 1
        starts = np.maximum(0, np.minimum(edges[:-1], latest_samples))
        stops = np.maximum(edges[1:], starts + 1)
        has_data = edge_times[:-1] - times[latest_samples] <= _MAX_SAMPLE_AGE_IN_PERIODS * self.samples.period
        return _DotSamples(starts, stops, has_data)


def worst_over_promise_time(samples: SampleSeries, report: ValueArray) -> int:
    """Return the time at which the report was furthest above the raw headroom."""
    return int(samples.times[np.nan_to_num(report - samples.values).argmax()])


def span_around(samples: SampleSeries, middle: int, length: int | None) -> tuple[int, int]:
    """Return a span of this length within the samples, centered on `middle` if possible. None means all of them."""
    first = int(samples.times[0])
    last = int(samples.times[-1])
    if length is None or length >= last - first:
        return first, last
    start = max(first, min(middle - length // 2, last - length))
    return start, start + length
