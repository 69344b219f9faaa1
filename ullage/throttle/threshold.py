"""A throttle's threshold at a given time."""

from contextlib import suppress
from datetime import datetime, timedelta

from ullage.model.clock import parse_time
from ullage.model.resources import Amounts
from ullage.model.throttle import ThresholdOverride, Throttle, ThrottleStatus


def override_window(override: ThresholdOverride) -> tuple[datetime | None, datetime | None]:
    """None is an open end. Raises ValueError for a time that the throttler would not parse."""
    return (parse_time(override.begin) if override.begin else None, parse_time(override.end) if override.end else None)


def is_active(override: ThresholdOverride, now: datetime) -> bool:
    try:
        begin, end = override_window(override)
    except ValueError:
        return False
    return (begin or now) <= now <= (end or now)


def threshold_at(throttle: Throttle, now: datetime) -> Amounts:
    """Active overrides replace the spec's threshold whole. Among them, the first to set a key wins."""
    active = [override for override in throttle.overrides if is_active(override, now)]
    if not active:
        return throttle.threshold
    return {name: amount for override in reversed(active) for name, amount in override.threshold.items()}


def enforced_threshold(throttle: Throttle) -> Amounts:
    """What PreFilter reads: the status's, and until there is one, the spec's without its overrides."""
    calculated = throttle.status.threshold if throttle.status else None
    return throttle.threshold if calculated is None else calculated


def reached_resources(used: Amounts, threshold: Amounts) -> frozenset[str]:
    return frozenset(name for name, limit in threshold.items() if name in used and used[name] >= limit)


def override_parse_errors(throttle: Throttle) -> list[str]:
    """The messages that the controller puts in the status."""
    messages = []
    for index, override in enumerate(throttle.overrides):
        for field, text in (("Begin", override.begin), ("End", override.end)):
            try:
                if text:
                    parse_time(text)
            except ValueError as error:
                messages.append(f"index {index}: Failed to parse {field}: {error}")
                break
    return messages


def computed_status(throttle: Throttle, used: Amounts, now: datetime) -> ThrottleStatus:
    threshold = threshold_at(throttle, now)
    return ThrottleStatus(used, reached_resources(used, threshold), threshold, tuple(override_parse_errors(throttle)))


def threshold_timeline(throttle: Throttle, now: datetime) -> list[tuple[datetime, Amounts]]:
    """Each moment to come at which the threshold changes, with what it then becomes."""
    moments = set()
    for override in throttle.overrides:
        with suppress(ValueError, OverflowError):
            begin, end = override_window(override)
            moments |= {begin, end and end + timedelta(microseconds=1)}  # The end itself is still inside.
    changes, current = [], threshold_at(throttle, now)
    for moment in sorted(moment for moment in moments if moment and moment > now):
        if (threshold := threshold_at(throttle, moment)) != current:
            changes.append((moment, current := threshold))
    return changes
