"""Scores and settings as people read them."""

from collections.abc import Callable, Iterable
from datetime import timedelta

from ullage.katalyst import flags
from ullage.model.katalyst import AgentArgument
from ullage.model.wording import format_age, format_amount
from ullage.reporter.history import from_agent_units
from ullage.reporter.score import ReplayScore


def format_size(resource: str, value: float) -> str:
    return format_amount(resource, from_agent_units(resource, value))


def _follow(_: str, score: ReplayScore) -> str:
    return "–" if score.follow_seconds is None else format_age(timedelta(seconds=score.follow_seconds))


SCORECARD: dict[str, Callable[[str, ReplayScore], str]] = {
    "offered": lambda resource, score: format_size(resource, score.offered),
    "wasted": lambda resource, score: format_size(resource, score.wasted),
    "over": lambda resource, score: format_size(resource, score.over),
    "over for": lambda _, score: f"{score.over_time:.1%}",
    "follows": _follow,
    "changes": lambda _, score: f"{score.changes:,}",
}


def summarize_changes(changes: Iterable[AgentArgument]) -> str:
    """Of a point of the search."""
    values = {change.flag: change.value or "" for change in changes}
    if not values:
        return "the current settings"
    function = f"p{values[flags.ARGUMENT]}" if values[flags.ARGUMENT] else values[flags.FUNCTION]
    least, most = (
        "/".join(item.partition("=")[2] for item in values[flag].split(","))
        for flag in (flags.MIN_STEP, flags.MAX_STEP)
    )
    return f"{function} of {values[flags.WINDOW]} each {values[flags.PERIOD]}, steps {least} to {most}"
