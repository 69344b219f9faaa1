"""A command's answer, before it takes a form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ullage.errors import UllageError
from ullage.model.feed import State
from ullage.model.gaps import gaps
from ullage.model.quantity import to_base_units
from ullage.model.resources import Amounts, in_reading_order
from ullage.model.snapshot import Input, Snapshot

Json = dict[str, Any]


@dataclass(frozen=True)
class Report:
    document: Json
    """For JSON and YAML."""
    table: Sequence[Sequence[str]]
    """For people: a header, then rows."""
    records: Sequence[Sequence[object]]
    """For CSV: a header, then rows, in base units."""
    notes: list[str] = field(default_factory=list)
    decided: bool = True
    refused: bool = False
    """The answer is no."""
    prose: Mapping[str, str] = field(default_factory=dict)
    """By form: what to print in place of a plain table."""
    notes_first: bool = False
    failed: bool = False


def require(snapshot: Snapshot, inputs: Iterable[Input]) -> None:
    """A forbidden input leaves a partial answer. One that failed leaves none."""
    for source in inputs:
        if (feed := snapshot.feed(source)).state is State.FAILED:
            raise UllageError(feed.problem)


def not_evaluated(snapshot: Snapshot, inputs: Iterable[Input]) -> list[str]:
    return [gap.text for gap in gaps(snapshot, inputs)]


def any_readable(snapshot: Snapshot, inputs: Iterable[Input]) -> bool:
    """False if all of them that are installed are forbidden."""
    feeds = [snapshot.feed(source) for source in inputs]
    return any(feed.has_data for feed in feeds) or all(feed.state is State.ABSENT for feed in feeds)


def number(amount: int | None) -> int | float | None:
    return None if amount is None else to_base_units(amount)


def numbers(amounts: Amounts | None, always: Iterable[str] = ()) -> Json | None:
    """The keys in `always` are null where they are unknown."""
    if amounts is None:
        return None
    return {name: number(amounts.get(name)) for name in in_reading_order({*amounts, *always})}
