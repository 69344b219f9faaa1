"""A throttle's threshold at a given time."""

from datetime import datetime

from ullage.model.clock import parse_time
from ullage.model.resources import Amounts
from ullage.model.throttle import Override, Throttle


def window(override: Override) -> tuple[datetime | None, datetime | None]:
    """None is an open end. Raises ValueError for a time that the throttler would not parse."""
    return (parse_time(override.begin) if override.begin else None, parse_time(override.end) if override.end else None)


def is_active(override: Override, now: datetime) -> bool:
    try:
        begin, end = window(override)
    except ValueError:
        return False
    return (begin or now) <= now <= (end or now)


def threshold_at(throttle: Throttle, now: datetime) -> Amounts:
    """Active overrides replace the spec's threshold whole. Among them, the first to set a key wins."""
    active = [override for override in throttle.overrides if is_active(override, now)]
    if not active:
        return throttle.threshold
    return {name: amount for override in reversed(active) for name, amount in override.threshold.items()}
