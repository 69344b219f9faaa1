"""A command's answer, before it takes a form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ullage.errors import UllageError
from ullage.model.incomplete import incomplete_inputs
from ullage.model.quantity import to_base_units
from ullage.model.resources import Amounts, in_reading_order
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState

Json = dict[str, Any]


@dataclass(frozen=True)
class CommandReport:
    document: Json
    """For JSON and YAML."""
    table: Sequence[Sequence[str]]
    """For people: a header, then rows."""
    csv_rows: Sequence[Sequence[object]]
    """For CSV: a header, then rows, in base units."""
    notes: list[str] = field(default_factory=list)
    decided: bool = True
    answer_is_no: bool = False
    """The answer is no."""
    text_by_format: Mapping[str, str] = field(default_factory=dict)
    """By form: what to print in place of a plain table."""
    notes_first: bool = False
    failed: bool = False


def raise_if_failed(snapshot: Snapshot, inputs: Iterable[str]) -> None:
    """A forbidden input leaves a partial answer. One that failed leaves none."""
    for source in inputs:
        if (feed := snapshot.sync_status(source)).state is SyncState.FAILED:
            raise UllageError(feed.problem)


def not_evaluated(snapshot: Snapshot, inputs: Iterable[str]) -> list[str]:
    return [gap.text for gap in incomplete_inputs(snapshot, inputs)]


def any_readable(snapshot: Snapshot, inputs: Iterable[str]) -> bool:
    """False if all of them that are installed are forbidden."""
    feeds = [snapshot.sync_status(source) for source in inputs]
    return any(feed.has_data for feed in feeds) or all(feed.state is SyncState.ABSENT for feed in feeds)


def in_base_units(amount: int | None) -> int | float | None:
    return None if amount is None else to_base_units(amount)


def amounts_as_json(amounts: Amounts | None, always: Iterable[str] = ()) -> Json | None:
    """The keys in `always` are null where they are unknown."""
    if amounts is None:
        return None
    return {name: in_base_units(amounts.get(name)) for name in in_reading_order({*amounts, *always})}
