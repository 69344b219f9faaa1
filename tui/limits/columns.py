"""The columns that quotas and throttles share. Their tables have a row for each resource that an object limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from tui.cli.report import in_base_units
from tui.data_column import DataColumn
from tui.shell.cells import NOT_APPLICABLE, UNKNOWN, amount_cell, fullness_tone, namespaced_name_cell
from ullage.model.limits import LimitUsage, Recount
from ullage.model.wording import format_amount, format_fullness, short_limit_name
from ullage.quota.status import QuotaState
from ullage.throttle.status import ThrottleState
from widgets.columns import Cell, Column
from widgets.gauge import gauge
from widgets.text import Line, with_tone

LimitState = TypeVar("LimitState", bound=QuotaState | ThrottleState)


@dataclass(frozen=True)
class LimitRow(Generic[LimitState]):
    """A table row for one resource of one quota or throttle."""

    state: LimitState
    name: str
    """The object's `namespace/name`."""
    usage: LimitUsage | None
    """None in the only row of an object that limits nothing."""
    is_fullest: bool
    """Whether this is the object's first row, which has its fullest limit."""
    recount: Recount

    @property
    def resource(self) -> str:
        return self.usage.resource if self.usage else ""

    @property
    def recounted(self) -> int | None:
        """The usage of this resource as Ullage counts it from the pods, or None if it was not counted."""
        return self.recount.used_for(self.usage) if self.usage else None

    @property
    def recount_differs(self) -> bool:
        return self.usage is not None and self.recount.differs(self.usage)


AnyLimitRow = LimitRow[Any]
LimitColumn = DataColumn[AnyLimitRow]


def limit_rows(state: LimitState, name: str, recount: Recount) -> list[LimitRow[LimitState]]:
    """Return the rows of one object, fullest first. An object that limits nothing gets one row."""
    usages: Sequence[LimitUsage | None] = state.usages or [None]
    return [LimitRow(state, name, usage, index == 0, recount) for index, usage in enumerate(usages)]


def fullest_limit_row(state: LimitState, name: str) -> LimitRow[LimitState]:
    """Return only the row of an object's fullest limit. It has no recount, since that takes time."""
    return LimitRow(state, name, next(iter(state.usages), None), True, Recount(None))


def _used_text(row: AnyLimitRow) -> str:
    if row.usage is None:
        return "-"
    return "?" if row.usage.used is None else format_amount(row.resource, row.usage.used)


def _recount_text(row: AnyLimitRow) -> str:
    if row.recounted is None:
        return "?" if row.usage and row.recount.used is None else "-"
    amount = format_amount(row.resource, row.recounted)
    if row.recount_differs:
        return f"{amount} differs"
    return f"{amount} incomplete" if row.recount.incomplete_because else amount


def _recount_cell(row: AnyLimitRow) -> Line:
    if row.usage is None:
        return []
    if row.recounted is None:
        return UNKNOWN if row.recount.used is None else NOT_APPLICABLE
    amount = format_amount(row.resource, row.recounted)
    if row.recount_differs:
        return [(f"≠{amount}", "warn")]
    return [(f"~{amount}" if row.recount.incomplete_because else amount, "dim")]


def _fullness_cell(row: AnyLimitRow) -> Line:
    if row.usage is None:
        return NOT_APPLICABLE
    tone = "warn" if row.usage.is_zero_limit else fullness_tone(row.usage.share)
    return [(format_fullness(row.usage), tone)]


def _gauge_cell(row: AnyLimitRow) -> Cell:
    if row.usage is None:
        return []
    share = row.usage.share
    return lambda width: gauge(width, share, tone=fullness_tone(share, "accent"))


RESOURCE = LimitColumn("resource", lambda row: row.resource or None, text=lambda row: row.resource or "(no limits)")
USED = LimitColumn(
    "used",
    lambda row: in_base_units(row.usage.used) if row.usage else None,
    text=_used_text,
    cell=lambda row: amount_cell(row.resource, row.usage.used) if row.usage else NOT_APPLICABLE,
)
RECOUNT = LimitColumn("recount", lambda row: in_base_units(row.recounted), text=_recount_text, cell=_recount_cell)
FULLNESS = LimitColumn(
    "full",
    lambda row: row.usage.share if row.usage else None,
    text=lambda row: format_fullness(row.usage) if row.usage else "-",
    cell=_fullness_cell,
)


def limit_column(key: str) -> LimitColumn:
    """Return the column of the limit itself. Quotas call it `hard`, and throttles call it `threshold`."""
    return LimitColumn(
        key,
        lambda row: in_base_units(row.usage.limit) if row.usage else None,
        text=lambda row: format_amount(row.resource, row.usage.limit) if row.usage else "-",
        cell=lambda row: [(format_amount(row.resource, row.usage.limit), "dim")] if row.usage else NOT_APPLICABLE,
    )


def pane_columns(name: LimitColumn, limit: LimitColumn, rows: Sequence[AnyLimitRow]) -> list[Column[AnyLimitRow]]:
    """Return the columns of the Quotas or Throttles pane. The recount is shown only if it disagrees somewhere."""
    columns = [_name_column(name, rows, least=18), _resource_column(rows), USED.in_console(width=6, right=True)]
    if any(row.recount_differs for row in rows):
        columns.append(RECOUNT.in_console(width=7, right=True, sortable=False))
    return [*columns, _limit_in_console(limit), *_FULLNESS_COLUMNS]


def overview_columns(name: LimitColumn, limit: LimitColumn, rows: Sequence[AnyLimitRow]) -> list[Column[AnyLimitRow]]:
    """Return the columns for the Overview's small panels."""

    def resource_cell(row: AnyLimitRow) -> Line:
        return [(short_limit_name(row.resource) if row.usage else "none", "dim")]

    longest = max([len("none"), *(len(short_limit_name(row.resource)) for row in rows)])
    return [
        _name_column(name, rows, least=12),
        replace(RESOURCE, cell=resource_cell).in_console(width=min(longest, 8), max_width=longest, cut="middle"),
        USED.in_console(width=6, drop_priority=3, right=True),
        limit.in_console(width=6, drop_priority=3, right=True, sortable=False),
        *_FULLNESS_COLUMNS,
    ]


def page_columns(limit: LimitColumn, rows: Sequence[AnyLimitRow]) -> list[Column[AnyLimitRow]]:
    """Return the columns for the page of one quota or throttle."""
    return [
        _resource_column(rows),
        USED.in_console(width=6, right=True),
        RECOUNT.in_console(width=7, right=True, sortable=False),
        _limit_in_console(limit),
        Column("left", _remaining_cell, width=6, drop_priority=4, right=True),
        *_FULLNESS_COLUMNS,
    ]


_FULLNESS_COLUMNS = (
    Column("", _gauge_cell, width=6, max_width=40, drop_priority=2, graphic=True),
    FULLNESS.in_console(width=4, right=True),
)


def _name_column(name: LimitColumn, rows: Sequence[AnyLimitRow], least: int) -> Column[AnyLimitRow]:
    """Return the column of object names. A name is dimmed where it repeats the row above."""

    def cell(row: AnyLimitRow) -> Line:
        line = namespaced_name_cell(row.name)
        return line if row.is_fullest else with_tone(line, "dim")

    return replace(name.names_in_console(rows, least), cell=cell)


def _resource_column(rows: Sequence[AnyLimitRow]) -> Column[AnyLimitRow]:
    def cell(row: AnyLimitRow) -> Line:
        return [(row.resource, "")] if row.usage else [("none", "dim")]

    longest = max([len(RESOURCE.key) + 1, *(len(row.resource) for row in rows)])
    return replace(RESOURCE, cell=cell).in_console(width=min(longest, 16), max_width=longest, cut="middle")


def _limit_in_console(limit: LimitColumn) -> Column[AnyLimitRow]:
    return limit.in_console(width=max(6, len(limit.key)), right=True, sortable=False)


def _remaining_cell(row: AnyLimitRow) -> Line:
    usage = row.usage
    if usage is None or usage.used is None:
        return UNKNOWN
    return amount_cell(usage.resource, usage.limit - usage.used, fullness_tone(usage.share, "ok"))
