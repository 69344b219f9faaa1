"""The sliding window with which Katalyst's agent smooths its samples, reproduced exactly, including its rounding.

A tick is one run of the agent's loop: it takes a sample, aggregates the window, and moves towards the result.
The original is `pkg/util/general/window.go` in katalyst-core.
"""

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
"""The most samples that a replay of a percentile may sort: the number of ticks times the size of the window."""
_SORTED_AT_ONCE = 1 << 20
_PERIOD_TOLERANCE = 0.03
"""The agent waits a whole period after each tick ends, so its ticks are a little more than a period apart."""
_SAMPLE_LIFETIME_IN_WINDOWS = 2
_GO_INT_LIMIT = 2**63


class WindowSettings(NamedTuple):
    """How samples are taken and aggregated. Times are in nanoseconds."""

    period: int
    length: int
    function: str
    argument: str
    """Which percentile to take, if the function is "percentile"."""


class AgentTicks(NamedTuple):
    """The time of each tick, and the sample that it took."""

    times: TimeArray
    raw: ValueArray
    """A value is NaN where the tick failed to get a sample."""
    restart_counts: NDArray[np.intp]
    """The number of times that the agent had restarted before each tick."""


def resample_to_ticks(series: SampleSeries, period: int) -> AgentTicks:
    """Return the ticks that an agent with this period would have had."""
    tick_count = int(series.times[-1] - series.times[0]) // period + 1
    if tick_count > MAX_TICKS:
        raise UllageError(
            f"a period of {format_duration(period)} gives more than {MAX_TICKS:,} ticks to replay; "
            "use a longer period or a shorter history"
        )
    if abs(series.period - period) <= _PERIOD_TOLERANCE * period:
        times, raw = _ticks_as_recorded(series, period)
    else:
        times, raw = _ticks_on_grid(series, period, tick_count)
    restart_counts = np.searchsorted(np.asarray(series.restarts, np.int64), times, side="right")
    return AgentTicks(times, raw, restart_counts)


def _ticks_as_recorded(series: SampleSeries, period: int) -> tuple[TimeArray, ValueArray]:
    """Make a tick of each sample, and a failed tick of each period that has no sample."""
    periods_to_next = np.maximum(1, np.rint(np.diff(series.times) / period).astype(np.int64))
    ticks_per_sample = np.append(periods_to_next, 1)
    first_tick_of_sample = np.cumsum(ticks_per_sample) - ticks_per_sample
    periods_since_sample = np.arange(ticks_per_sample.sum()) - np.repeat(first_tick_of_sample, ticks_per_sample)
    times = np.repeat(series.times, ticks_per_sample) + periods_since_sample * period
    raw = np.where(periods_since_sample, np.nan, np.repeat(series.values, ticks_per_sample))
    return times, raw


def _ticks_on_grid(series: SampleSeries, period: int, tick_count: int) -> tuple[TimeArray, ValueArray]:
    """Make evenly spaced ticks. Each takes the latest sample, or fails if that sample is too old."""
    times = series.times[0] + period * np.arange(tick_count)
    latest_samples = np.searchsorted(series.times, times, side="right") - 1
    is_recent = times - series.times[latest_samples] < max(2 * series.period, period)
    return times, np.where(is_recent, series.values[latest_samples], np.nan)


def aggregate_windows(resource: str, ticks: AgentTicks, window: WindowSettings) -> ValueArray:
    """Return the window's average or percentile at each tick; NaN if the tick failed or the window is not ready.

    A window is ready when it is full, none of its samples has expired, and the agent has not restarted since the first.
    """
    size = window.length // window.period
    good_ticks = np.flatnonzero(np.isfinite(ticks.raw))
    result = np.full(len(ticks.raw), np.nan)
    if size > len(good_ticks):
        return result
    samples = ticks.raw[good_ticks]
    percentile = parse_float(window.argument) if window.function == "percentile" else None
    values = _averages(resource, samples, size) if percentile is None else _percentiles(samples, size, percentile)

    # For each full window, the ticks of its oldest and its newest sample.
    oldest = good_ticks[: len(good_ticks) - size + 1]
    newest = good_ticks[size - 1 :]
    is_unexpired = ticks.times[newest] - ticks.times[oldest] < _SAMPLE_LIFETIME_IN_WINDOWS * window.length
    is_ready = is_unexpired & (ticks.restart_counts[newest] == ticks.restart_counts[oldest])
    result[newest[is_ready]] = values[is_ready]
    return result


def _averages(resource: str, samples: ValueArray, size: int) -> ValueArray:
    """Return the average of each window, with the agent's floating-point operations in the agent's order.

    Don't simplify the arithmetic: the agent's result can be a millicore below the true mean.
    """
    running_totals = np.concatenate([[0], np.cumsum(samples.astype(np.int64))])
    sums = running_totals[size:] - running_totals[:-size]
    if resource == CPU:
        millicores: ValueArray = np.trunc(sums * 0.001 / size * 1000)
        return millicores
    millibytes = (sums / size * 1000).astype(np.int64)
    bytes_rounded_up = -(-abs(millibytes) // 1000)
    return np.asarray(np.sign(millibytes) * bytes_rounded_up, np.float64)


def _percentiles(samples: ValueArray, size: int, percentile: float) -> ValueArray:
    """Return the percentile of each window, by nearest rank."""
    rank = size * percentile / 100
    # On x86, Go converts a float that an int can't hold to the lowest int, so the agent takes the first sample.
    index = min(size - 1, max(0, math.ceil(rank) - 1)) if abs(rank) < _GO_INT_LIMIT else 0
    windows = sliding_window_view(samples, size)
    if windows.size > MAX_SORTED:
        raise UllageError(
            f"a percentile of {size:,} samples at each of {len(windows):,} ticks is too much to replay; "
            "use a shorter window or a shorter history"
        )
    chunk_size = max(1, _SORTED_AT_ONCE // size)
    chunks = (windows[start : start + chunk_size] for start in range(0, len(windows), chunk_size))
    # Copying the one column lets each sorted chunk be freed.
    return np.concatenate([np.sort(chunk)[:, index].copy() for chunk in chunks])


def apply_step_limits(aggregates: ValueArray, ticks: AgentTicks, min_step: float, max_step: float) -> ValueArray:
    """Return the agent's value after each tick, as it moves towards the aggregate.

    The value stays where it is if the aggregate is less than `min_step` away, and moves by at most `max_step`.
    After each start of the agent it is NaN until the first aggregate, which it takes without limits.
    """
    first_ticks_after_restart = np.flatnonzero(np.diff(ticks.restart_counts)) + 1
    result = []
    for aggregates_since_start in np.split(aggregates, first_ticks_after_restart):
        value = math.nan
        for target in aggregates_since_start.tolist():
            distance = abs(target - value)
            if math.isnan(value):
                value = target
            elif distance >= min_step:
                if distance <= max_step:
                    value = target
                elif target > value:
                    value += max_step
                else:
                    value -= max_step
            result.append(value)
    return np.array(result)


def forward_fill(values: ValueArray) -> ValueArray:
    """Return the values with each NaN replaced by the last number before it."""
    indexes_of_numbers = np.where(np.isnan(values), 0, np.arange(len(values)))
    filled: ValueArray = values[np.maximum.accumulate(indexes_of_numbers)]
    return filled
