import statistics
from collections.abc import Sequence
from datetime import timedelta

from ullage.model.limits import LimitUsage

_LEAST_SAMPLES = 6
_STEADY = 0.8
"""The least correlation with time that counts as a trend, and not as a swing."""
_HORIZON = timedelta(days=30)


def time_until_full(values: Sequence[int | None], span: timedelta, fill: LimitUsage) -> timedelta | None:
    """If usage went on growing as it has, evenly, over `span`. None if it doesn't grow steadily."""
    points = [(at / (len(values) - 1), value) for at, value in enumerate(values) if value is not None and values[1:]]
    if fill.used is None or fill.used >= fill.limit or len(points) < _LEAST_SAMPLES:
        return None
    moments, amounts = zip(*points, strict=True)
    if len(set(amounts)) < 2 or statistics.correlation(moments, amounts) < _STEADY:
        return None
    spans = (fill.limit - fill.used) / statistics.linear_regression(moments, amounts).slope
    return span * spans if spans <= _HORIZON / span else None
