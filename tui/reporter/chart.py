"""Raw headroom, and the reports that stood against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ullage.model.duration import SECOND
from ullage.reporter.formatting import format_size
from ullage.reporter.history import SampleSeries as Samples
from ullage.reporter.history import ValueArray, from_nanoseconds
from widgets.plot import LinePlot, PlotSeries
from widgets.text import Line

ZOOMS = (0, 4 * 3600 * SECOND, 3600 * SECOND, 900 * SECOND)
"""Zero is the whole."""
_DOTS_BESIDE_LABELS = 16
_FULL_STRIP = 0.25
"""The share of the chart's height that an over-promise must reach to fill its bar."""


class ReportLine(NamedTuple):
    label: str
    tone: str
    values: ValueArray


@dataclass(frozen=True)
class HeadroomChart:
    resource: str
    samples: Samples
    reports: Sequence[ReportLine]
    span: tuple[int, int]

    def __call__(self, width: int, height: int) -> list[Line]:
        """Where samples share a dot, it shows the moment at which the last report was furthest from the truth."""
        times, raw = self.samples.times, self.samples.values
        edges = np.searchsorted(times, np.linspace(*self.span, max(3, 2 * width - _DOTS_BESIDE_LABELS)), side="right")
        # A dot between two samples repeats the earlier one, unless that is too old to tell.
        starts = np.maximum(0, np.minimum(edges[:-1], edges[1:] - 1))
        known = np.linspace(*self.span, len(edges))[:-1] - times[edges[1:] - 1] <= 2 * self.samples.period
        excesses = [np.nan_to_num(report.values - raw) for report in self.reports]
        weight = np.where(np.isnan(raw), -np.inf, excesses[-1] if excesses else -raw)
        buckets = [
            slice(start, max(end, start + 1)) for start, end in zip(starts.tolist(), edges[1:].tolist(), strict=True)
        ]
        shown = [bucket.start + int(weight[bucket].argmax()) for bucket in buckets]
        top = max(1.0, float(np.nan_to_num(raw).max()))

        def line(values: ValueArray, tone: str) -> PlotSeries:
            return PlotSeries(
                [None if np.isnan(one) else one for one in np.where(known, values[shown], np.nan).tolist()], tone
            )

        def strip(excess: ValueArray) -> PlotSeries:
            worst = np.maximum.reduceat(excess[: buckets[-1].stop], starts) * known / (_FULL_STRIP * top)
            return PlotSeries(np.where(worst < 1 / 8, 0, worst).tolist(), "bad")

        return LinePlot(
            [line(raw, "dim"), *(line(report.values, report.tone) for report in self.reports)],
            top,
            partial(format_size, self.resource),
            (f"{from_nanoseconds(self.span[0]):%a %H:%M}", f"{from_nanoseconds(self.span[1]):%a %H:%M} UTC"),
            strips=[(report.label, strip(excess)) for report, excess in zip(self.reports, excesses, strict=True)],
        )(width, height)


def worst_over_promise_time(samples: Samples, report: ValueArray) -> int:
    return int(samples.times[np.nan_to_num(report - samples.values).argmax()])


def span_around(samples: Samples, middle: int, length: int) -> tuple[int, int]:
    first, last = int(samples.times[0]), int(samples.times[-1])
    if not length or length >= last - first:
        return first, last
    start = max(first, min(middle - length // 2, last - length))
    return start, start + length
