"""Warnings about a throttle that does not do what it seems to do. kube-throttler itself reports few of these."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from ullage.model.throttle import Throttle
from ullage.model.wording import pluralize
from ullage.throttle.discovery import Throttler
from ullage.throttle.selection import namespace_selector
from ullage.throttle.threshold import override_parse_errors, override_window, threshold_at, threshold_timeline


def throttle_warnings(
    throttle: Throttle, throttler: Throttler | None, pods_by_scheduler: Mapping[str, int] | None, now: datetime
) -> Iterator[str]:
    """Yield the warnings for one throttle.

    `throttler` is the instance that the throttle names, or None if there is no such instance. `pods_by_scheduler` is
    the number of pods that the throttle selects for each scheduler, or None if that is not known.
    """
    if throttler is None:
        yield f"not enforced: no throttler named {throttle.throttler!r} was found; check spec.throttlerName"
    yield from _selector_warnings(throttle, pods_by_scheduler)
    if throttler and pods_by_scheduler:
        for scheduler, pods in pods_by_scheduler.items():
            if scheduler != throttler.arguments.target_scheduler_name:
                yield f"does not count {pluralize(pods, 'pod')} that it selects: their scheduler is {scheduler}"
    yield from _ignored_override_warnings(throttle)
    if warning := _lifted_limit_warning(throttle, now):
        yield warning


def _selector_warnings(throttle: Throttle, pods_by_scheduler: Mapping[str, int] | None) -> list[str]:
    if not throttle.terms:
        return ["selects nothing: it has no selectorTerms; check the spelling of that key"]
    warnings = []
    for term in throttle.terms:
        if problem := namespace_selector(throttle, term).problem:
            warnings.append(f"invalid namespace selector, so that term never matches: {problem}")
        elif term.pod_selector and term.pod_selector.problem:
            problem = term.pod_selector.problem
            warnings.append(f"invalid pod selector, so any pod that is tested against it stays pending: {problem}")
    if not warnings and pods_by_scheduler == {}:
        warnings.append("selects no pod at present")
    return warnings


def _ignored_override_warnings(throttle: Throttle) -> Iterator[str]:
    for message in override_parse_errors(throttle):
        yield f"override ignored: {message}"
    for index, override in enumerate(throttle.overrides):
        try:
            begin, end = override_window(override)
        except ValueError:
            continue
        if begin and end and end < begin:
            yield f"override {index} ends before it begins, so it never applies"


def _lifted_limit_warning(throttle: Throttle, now: datetime) -> str:
    """Return a warning about the first time at which an override leaves out a resource that the spec limits."""
    for start, threshold in [(None, threshold_at(throttle, now)), *threshold_timeline(throttle, now)]:
        unlimited = ", ".join(sorted(throttle.threshold.keys() - threshold.keys()))
        if unlimited:
            when = f"from {start:%Y-%m-%d %H:%M %Z}" if start else "now"
            return f"an override leaves {unlimited} unlimited {when}, because it replaces the whole threshold"
    return ""


# Names from the first release.
traps = throttle_warnings
