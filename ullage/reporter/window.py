"""The agent's smoothing, step by step and with its rounding."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ullage.errors import UllageError
from ullage.katalyst.flag_values import parse_float
from ullage.model.duration import format_duration
from ullage.model.resources import CPU
from ullage.reporter.history import SampleSeries, TimeArray, ValueArray

MAX_TICKS = 2_000_000
MAX_SORTED = 1_000_000_000
"""Ticks times the samples in a percentile's window."""
_JITTER = 0.03
"""The agent waits a whole period after each tick ends, so its own ticks are a little further apart."""
_SORTED_AT_ONCE = 1 << 20


class AgentTicks(NamedTuple):
    times: TimeArray
    raw: ValueArray
    runs: NDArray[np.intp]
    """How many restarts came before each."""


def resample_to_ticks(series: SampleSeries, period: int) -> AgentTicks:
    """At the period that was recorded, the samples are the ticks. At another, a tick takes the latest sample."""
    times, raw = series.times, series.values
    if (number_of_ticks := int(times[-1] - times[0]) // period + 1) > MAX_TICKS:
        raise UllageError(f"a period of {format_duration(period)} makes over {MAX_TICKS:,} ticks of this history")
    if abs(series.period - period) <= _JITTER * period:
        # Where samples are missing, so many ticks have failed.
        each = np.append(np.maximum(1, np.rint(np.diff(times) / period).astype(np.int64)), 1)
        missed = np.arange(each.sum()) - np.repeat(np.cumsum(each) - each, each)
        times, raw = np.repeat(times, each) + missed * period, np.where(missed, np.nan, np.repeat(raw, each))
    else:
        grid = times[0] + period * np.arange(number_of_ticks)
        latest = np.searchsorted(times, grid, side="right") - 1
        times, raw = grid, np.where(grid - times[latest] < max(2 * series.period, period), raw[latest], np.nan)
    return AgentTicks(times, raw, np.searchsorted(np.asarray(series.restarts, np.int64), times, side="right"))


def aggregate_windows(
    resource: str, ticks: AgentTicks, period: int, window: int, function: str, argument: str
) -> ValueArray:
    """NaN where the tick failed or the window is not ready."""
    size, fed = window // period, np.flatnonzero(np.isfinite(ticks.raw))
    result = np.full(len(ticks.raw), np.nan)
    if size > len(fed):
        return result
    oldest, newest, samples = fed[: len(fed) - size + 1], fed[size - 1 :], ticks.raw[fed]
    rank = parse_float(argument) if function == "percentile" else None
    values = _averages(resource, samples, size) if rank is None else _percentiles(samples, size, rank)
    ready = (ticks.times[newest] - ticks.times[oldest] < 2 * window) & (ticks.runs[newest] == ticks.runs[oldest])
    result[newest[ready]] = values[ready]
    return result


def _averages(resource: str, samples: ValueArray, size: int) -> ValueArray:
    """In doubles and in the agent's order, which can fall a millicore short of the true mean."""
    running = np.concatenate([[0], np.cumsum(samples.astype(np.int64))])
    sums = running[size:] - running[:-size]
    if resource == CPU:
        means: ValueArray = np.trunc(sums * 0.001 / size * 1000)
        return means
    milli = (sums / size * 1000).astype(np.int64)
    return np.asarray(np.sign(milli) * -(-abs(milli) // 1000), np.float64)


def _percentiles(samples: ValueArray, size: int, rank: float) -> ValueArray:
    place = size * rank / 100
    # What Go's integers can't hold becomes their least value on x86.
    at = min(size - 1, max(0, math.ceil(place) - 1)) if abs(place) < 2**63 else 0
    windows, rows = sliding_window_view(samples, size), max(1, _SORTED_AT_ONCE // size)
    if windows.size > MAX_SORTED:
        raise UllageError(f"a percentile of {size:,} samples at each of {len(windows):,} ticks is too much to replay")
    return np.concatenate([np.sort(windows[row : row + rows])[:, at].copy() for row in range(0, len(windows), rows)])


def apply_step_limits(aggregates: ValueArray, ticks: AgentTicks, least: float, most: float) -> ValueArray:
    """NaN until the first full window of each run."""
    result = []
    for run in np.split(aggregates, np.flatnonzero(np.diff(ticks.runs)) + 1):
        last = math.nan
        for target in run.tolist():
            distance = abs(target - last)
            if math.isnan(last):
                last = target
            elif distance >= least:
                last = target if distance <= most else last + most if target > last else last - most
            result.append(last)
    return np.array(result)


def forward_fill(values: ValueArray) -> ValueArray:
    """Each NaN becomes the last value before it."""
    latest: ValueArray = values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
    return latest
