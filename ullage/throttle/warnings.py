"""The ways in which a throttle silently does something other than it seems to."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from ullage.model.throttle import Throttle
from ullage.model.wording import pluralize
from ullage.throttle.discovery import Throttler
from ullage.throttle.selection import namespace_selector
from ullage.throttle.threshold import override_parse_errors, override_window, threshold_at, threshold_timeline


def throttle_warnings(
    throttle: Throttle, throttler: Throttler | None, selected: Mapping[str, int] | None, now: datetime
) -> Iterator[str]:
    """`selected` is how many pods it selects of each scheduler, if that is known."""
    if throttler is None:
        yield f"not enforced: no throttler named {throttle.throttler!r} is known"
    yield from _of_selector(throttle, selected)
    if throttler and selected:
        for scheduler, pods in selected.items():
            if scheduler != throttler.arguments.target_scheduler_name:
                yield f"does not count {pluralize(pods, 'pod')} that it selects: their scheduler is {scheduler}"
    yield from _of_overrides(throttle, now)


def _of_selector(throttle: Throttle, selected: Mapping[str, int] | None) -> Iterator[str]:
    problems = []
    for term in throttle.terms:
        if problem := namespace_selector(throttle, term).problem:
            problems.append(f"invalid namespace selector, so that term never matches: {problem}")
        elif term.pod_selector and (problem := term.pod_selector.problem):
            problems.append(f"invalid pod selector, so no pod that reaches it can be scheduled: {problem}")
    yield from problems
    if not throttle.terms:
        yield "selects nothing: it has no selectorTerms (is the key misspelt?)"
    elif selected == {} and not problems:
        yield "selects no pod at present"


def _of_overrides(throttle: Throttle, now: datetime) -> Iterator[str]:
    yield from (f"override ignored: {message}" for message in override_parse_errors(throttle))
    for index, override in enumerate(throttle.overrides):
        try:
            begin, end = override_window(override)
        except ValueError:
            continue
        if begin and end and end < begin:
            yield f"override {index} ends before it begins, so it never applies"
    for moment, threshold in [(None, threshold_at(throttle, now)), *threshold_timeline(throttle, now)]:
        if lifted := sorted(throttle.threshold.keys() - threshold.keys()):
            when = f"from {moment:%Y-%m-%d %H:%M %Z}" if moment else "now"
            yield f"an override leaves {', '.join(lifted)} unlimited {when}: it replaces the whole threshold"
            return


# Names from the first release.
traps = throttle_warnings
