"""Estimates when a quota will be full, from the history of its usage."""

import statistics
from collections.abc import Sequence
from datetime import timedelta

from ullage.model.limits import LimitUsage

_MIN_SAMPLES = 6
_MIN_CORRELATION = 0.8
"""Usage must correlate with time at least this strongly to count as growth, and not as fluctuation."""
_HORIZON = timedelta(days=30)
"""No estimate is given for a time further away than this."""


def time_until_full(values: Sequence[int | None], span: timedelta, usage: LimitUsage) -> timedelta | None:
    """Return the time until the limit is reached if usage keeps growing, or None if it is not growing steadily.

    `values` is the usage at even steps over the last `span`, with None for a step that has no measurement.
    """
    if usage.used is None or usage.used >= usage.limit:
        return None
    amounts = [value for value in values if value is not None]
    if len(amounts) < _MIN_SAMPLES or min(amounts) == max(amounts):
        return None
    # Times are fractions of the span, so the slope is the growth during one span.
    times = [step / (len(values) - 1) for step, value in enumerate(values) if value is not None]
    if statistics.correlation(times, amounts) < _MIN_CORRELATION:
        return None
    spans_left = (usage.limit - usage.used) / statistics.linear_regression(times, amounts).slope
    return span * spans_left if spans_left <= _HORIZON / span else None
