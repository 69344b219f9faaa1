"""What the throttles' and quotas' tables share: a row for each limit, used against it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from tui.shell.cells import NOT_APPLICABLE, UNKNOWN, amount_cell, fullness_tone, name_column, namespaced_name_cell
from tui.shell.keys import HelpTerm
from tui.shell.panels import Listing
from ullage.model.limits import LimitUsage, Recount
from ullage.model.wording import format_amount, format_fullness, short_limit_name
from ullage.quota.status import QuotaState
from ullage.throttle.status import ThrottleState
from widgets.columns import Cell, Column, Row
from widgets.gauge import gauge
from widgets.text import Line, with_tone

LIMIT_TERMS = (
    HelpTerm("recount", "Usage counted from pods. ≠: status differs; ~: incomplete"),
    HelpTerm("shut", "A limit of zero, which allows nothing"),
)

LimitState = TypeVar("LimitState", bound=QuotaState | ThrottleState)


@dataclass(frozen=True)
class LimitRow(Generic[LimitState]):
    state: LimitState
    name: str
    usage: LimitUsage | None
    """None for an object that limits nothing."""
    is_fullest: bool
    recount: Recount

    @property
    def resource(self) -> str:
        return self.usage.resource if self.usage else ""


def limit_rows(
    states: Iterable[LimitState], name: Callable[[LimitState], str], recount: Callable[[LimitState], Recount] | None
) -> list[LimitRow[LimitState]]:
    """Without `recount`, which is for the Overview, each object's fullest limit alone."""
    rows = []
    for state in states:
        counted, fills = (recount(state), state.usages) if recount else (Recount(None), state.usages[:1])
        rows += [LimitRow(state, name(state), fill, at == 0, counted) for at, fill in enumerate(fills or [None])]
    return rows


def limit_columns(
    title: str, limit_title: str, rows: Sequence[LimitRow[LimitState]], *, brief: bool
) -> list[Column[LimitRow[LimitState]]]:
    def name(row: LimitRow[LimitState]) -> Line:
        return namespaced_name_cell(row.name) if row.is_fullest else with_tone(namespaced_name_cell(row.name), "dim")

    names = name_column(title, lambda row: row.name, rows, least=12 if brief else 18)
    columns = [replace(names, cell=name), *_fill_columns(lambda row: row.usage, rows, limit_title, brief=brief)]
    if any(row.usage and row.recount.differs(row.usage) for row in rows):
        columns.insert(
            3, Column("recount", lambda row: _recount(row.recount, row.usage) if row.usage else [], 7, right=True)
        )
    return columns


def usage_listing(
    fills: Sequence[LimitUsage], recount: Recount, limit_title: str, notice: tuple[str, str]
) -> Listing[LimitUsage]:
    """One object's limits, for its page."""

    def left(fill: LimitUsage) -> Line:
        return amount_cell(
            fill.resource, None if fill.used is None else fill.limit - fill.used, fullness_tone(fill.share, "ok")
        )

    columns = _fill_columns(lambda fill: fill, fills, limit_title, brief=False)
    columns.insert(3, Column("left", left, 6, drop_priority=4, right=True))
    columns.insert(2, Column("recount", lambda fill: _recount(recount, fill), 7, right=True))
    differs = any(map(recount.differs, fills))
    legend = [("≠ the status, which is what is enforced, disagrees with the pods", "warn")] if differs else None
    return Listing(columns, fills, lambda fill: fill.resource, notice, legend=legend)


def _recount(recount: Recount, fill: LimitUsage) -> Line:
    counted = recount.used_for(fill)
    if counted is None:
        return UNKNOWN if recount.used is None else NOT_APPLICABLE
    mark, tone = ("≠", "warn") if recount.differs(fill) else ("~" if recount.incomplete_because else "", "dim")
    return [(mark + format_amount(fill.resource, counted), tone)]


def _fill_columns(
    fill_of: Callable[[Row], LimitUsage | None], rows: Iterable[Row], limit_title: str, *, brief: bool
) -> list[Column[Row]]:
    def cell(draw: Callable[[LimitUsage], Cell], otherwise: Line = NOT_APPLICABLE) -> Callable[[Row], Cell]:
        return lambda row: draw(fill) if (fill := fill_of(row)) else otherwise

    def field(name: str) -> Callable[[Row], object]:
        return lambda row: getattr(fill_of(row), name, None)

    def name(fill: LimitUsage) -> str:
        return short_limit_name(fill.resource) if brief else fill.resource

    longest = max([4 if brief else 9, *(len(name(fill)) for row in rows if (fill := fill_of(row)))])
    resource = cell(lambda fill: [(name(fill), "dim" if brief else "")], [("none", "dim")])
    used = cell(lambda fill: amount_cell(fill.resource, fill.used))
    limit = cell(lambda fill: [(format_amount(fill.resource, fill.limit), "dim")])
    return [
        Column("resource", resource, min(longest, 8 if brief else 16), longest, cut="middle", sort=field("resource")),
        Column("used", used, 6, drop_priority=3 * brief, right=True, sort=field("used")),
        Column(limit_title, limit, 6 if brief else max(6, len(limit_title)), drop_priority=3 * brief, right=True),
        Column("", cell(_gauge, []), 6, 40, drop_priority=2, graphic=True),
        Column(
            "full",
            cell(lambda fill: [(format_fullness(fill), "warn" if fill.is_zero_limit else fullness_tone(fill.share))]),
            4,
            right=True,
            sort=field("share"),
        ),
    ]


def _gauge(fill: LimitUsage) -> Cell:
    return lambda width: gauge(width, fill.share, tone=fullness_tone(fill.share, "accent"))
