"""A throttle's threshold at a given time. Temporary overrides can replace the one in its spec."""

from contextlib import suppress
from datetime import datetime, timedelta

from ullage.model.clock import parse_time
from ullage.model.resources import Amounts
from ullage.model.throttle import ThresholdOverride, Throttle, ThrottleStatus


def override_window(override: ThresholdOverride) -> tuple[datetime | None, datetime | None]:
    """Return when an override begins and ends. None means that it has no beginning or no end.

    Raise ValueError for a time that kube-throttler can't parse.
    """
    begin = parse_time(override.begin) if override.begin else None
    end = parse_time(override.end) if override.end else None
    return begin, end


def is_active(override: ThresholdOverride, now: datetime) -> bool:
    """Return whether an override applies now. One with a time that can't be parsed never applies."""
    try:
        begin, end = override_window(override)
    except ValueError:
        return False
    return (begin is None or begin <= now) and (end is None or now <= end)


def threshold_at(throttle: Throttle, now: datetime) -> Amounts:
    """Return the threshold that should apply at a time.

    Active overrides replace the whole of the spec's threshold. If several set the same resource, the first one wins.
    """
    active = [override for override in throttle.overrides if is_active(override, now)]
    if not active:
        return throttle.threshold
    return {resource: amount for override in reversed(active) for resource, amount in override.threshold.items()}


def enforced_threshold(throttle: Throttle) -> Amounts:
    """Return the threshold that kube-throttler really checks pods against.

    That is the one in the status. Until the status has one, it is the spec's, without any override.
    """
    if throttle.status and throttle.status.threshold is not None:
        return throttle.status.threshold
    return throttle.threshold


def reached_resources(used: Amounts, threshold: Amounts) -> frozenset[str]:
    """Return the resources whose usage is at or above the threshold."""
    return frozenset(resource for resource, limit in threshold.items() if resource in used and used[resource] >= limit)


def override_parse_errors(throttle: Throttle) -> list[str]:
    """Return kube-throttler's message for each override that has a time which it can't parse."""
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
    """Return the status that kube-throttler's controller would write for this usage."""
    threshold = threshold_at(throttle, now)
    return ThrottleStatus(used, reached_resources(used, threshold), threshold, tuple(override_parse_errors(throttle)))


def threshold_timeline(throttle: Throttle, now: datetime) -> list[tuple[datetime, Amounts]]:
    """Return each future time at which the threshold changes, with the new threshold, earliest first."""
    times = set()
    for override in throttle.overrides:
        with suppress(ValueError, OverflowError):
            begin, end = override_window(override)
            # An override still applies at its end time, so the change comes just after it.
            times |= {begin, end + timedelta(microseconds=1) if end else None}
    changes = []
    current = threshold_at(throttle, now)
    for time in sorted(time for time in times if time and time > now):
        threshold = threshold_at(throttle, time)
        if threshold != current:
            changes.append((time, threshold))
            current = threshold
    return changes
