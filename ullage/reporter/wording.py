"""Scores and settings as people read them."""

from collections.abc import Callable, Iterable
from datetime import timedelta

from ullage.katalyst import flags
from ullage.model.katalyst import Argument
from ullage.model.wording import age, amount
from ullage.reporter.history import thousandths
from ullage.reporter.score import Score


def size(resource: str, value: float) -> str:
    return amount(resource, thousandths(resource, value))


def _follow(_: str, score: Score) -> str:
    return "–" if score.follow_seconds is None else age(timedelta(seconds=score.follow_seconds))


SCORECARD: dict[str, Callable[[str, Score], str]] = {
    "offered": lambda resource, score: size(resource, score.offered),
    "wasted": lambda resource, score: size(resource, score.wasted),
    "over": lambda resource, score: size(resource, score.over),
    "over for": lambda _, score: f"{score.over_time:.1%}",
    "follows": _follow,
    "changes": lambda _, score: f"{score.changes:,}",
}


def brief(changes: Iterable[Argument]) -> str:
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
