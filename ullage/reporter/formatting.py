"""Formats the scores of a replay, and the reporter settings that a search tried, for tables."""

from collections.abc import Callable, Iterable
from datetime import timedelta

from ullage.katalyst import flags
from ullage.katalyst.flag_values import split_resource_list
from ullage.model.katalyst import AgentArgument
from ullage.model.wording import format_age, format_amount
from ullage.reporter.history import from_agent_units
from ullage.reporter.score import ReplayScore


def format_size(resource: str, value: float) -> str:
    """Format an amount that is in millicores or bytes."""
    return format_amount(resource, from_agent_units(resource, value))


def _format_follow_time(score: ReplayScore) -> str:
    return "–" if score.follow_seconds is None else format_age(timedelta(seconds=score.follow_seconds))


SCORECARD: dict[str, Callable[[str, ReplayScore], str]] = {
    "offered": lambda resource, score: format_size(resource, score.offered),
    "wasted": lambda resource, score: format_size(resource, score.wasted),
    "over": lambda resource, score: format_size(resource, score.over),
    "over for": lambda _, score: f"{score.over_time:.1%}",
    "follows": lambda _, score: _format_follow_time(score),
    "changes": lambda _, score: f"{score.changes:,}",
}
"""The columns of a table of scores: each title, with a function that formats the cell from a resource and its score."""


def summarize_changes(changes: Iterable[AgentArgument]) -> str:
    """Describe settings that the search tried, such as "p25 of 2m every 30s, steps 1/1Gi to 8/10Gi"."""
    values = {change.flag: change.value or "" for change in changes}
    if not values:
        return "the current settings"
    function = f"p{values[flags.ARGUMENT]}" if values[flags.ARGUMENT] else values[flags.FUNCTION]
    min_step = "/".join(split_resource_list(values[flags.MIN_STEP]).values())
    max_step = "/".join(split_resource_list(values[flags.MAX_STEP]).values())
    return f"{function} of {values[flags.WINDOW]} every {values[flags.PERIOD]}, steps {min_step} to {max_step}"
