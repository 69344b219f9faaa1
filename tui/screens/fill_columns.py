"""What the throttles' and quotas' tables share: a row for each limit, used against it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from tui.cells import NONE, UNKNOWN, figure, heat, name_column, qualified
from tui.panels import Listing
from ullage.model.limits import Fill, Recount
from ullage.model.wording import amount, fullness, limit_name
from ullage.quota.status import QuotaState
from ullage.throttle.status import ThrottleState
from widgets.columns import Cell, Column, Row
from widgets.gauge import gauge
from widgets.text import Line, toned

State = TypeVar("State", bound=QuotaState | ThrottleState)


@dataclass(frozen=True)
class LimitRow(Generic[State]):
    state: State
    name: str
    fill: Fill | None
    """None for an object that limits nothing."""
    fullest: bool
    recount: Recount

    @property
    def resource(self) -> str:
        return self.fill.resource if self.fill else ""


def limit_rows(
    states: Iterable[State], name: Callable[[State], str], recount: Callable[[State], Recount] | None
) -> list[LimitRow[State]]:
    """Without `recount`, which is for the Overview, each object's fullest limit alone."""
    rows = []
    for state in states:
        counted, fills = (recount(state), state.fills) if recount else (Recount(None), state.fills[:1])
        rows += [LimitRow(state, name(state), fill, at == 0, counted) for at, fill in enumerate(fills or [None])]
    return rows


def limit_columns(
    title: str, limit_title: str, rows: Sequence[LimitRow[State]], *, brief: bool
) -> list[Column[LimitRow[State]]]:
    def name(row: LimitRow[State]) -> Line:
        return qualified(row.name) if row.fullest else toned(qualified(row.name), "dim")

    names = name_column(title, lambda row: row.name, rows, least=12 if brief else 18)
    columns = [replace(names, cell=name), *_fill_columns(lambda row: row.fill, rows, limit_title, brief=brief)]
    if any(row.fill and row.recount.differs(row.fill) for row in rows):
        columns.insert(
            3, Column("recount", lambda row: _recount(row.recount, row.fill) if row.fill else [], 7, right=True)
        )
    return columns


def fill_listing(fills: Sequence[Fill], recount: Recount, limit_title: str, notice: tuple[str, str]) -> Listing[Fill]:
    """One object's limits, for its page."""

    def left(fill: Fill) -> Line:
        return figure(fill.resource, None if fill.used is None else fill.limit - fill.used, heat(fill.share, "ok"))

    columns = _fill_columns(lambda fill: fill, fills, limit_title, brief=False)
    columns.insert(3, Column("left", left, 6, optional=4, right=True))
    columns.insert(2, Column("recount", lambda fill: _recount(recount, fill), 7, right=True))
    differs = any(map(recount.differs, fills))
    legend = [("≠ the status, which is what is enforced, disagrees with the pods", "warn")] if differs else None
    return Listing(columns, fills, lambda fill: fill.resource, notice, legend=legend)


def _recount(recount: Recount, fill: Fill) -> Line:
    counted = recount.of(fill)
    if counted is None:
        return UNKNOWN if recount.used is None else NONE
    mark, tone = ("≠", "warn") if recount.differs(fill) else ("~" if recount.doubts else "", "dim")
    return [(mark + amount(fill.resource, counted), tone)]


def _fill_columns(
    fill_of: Callable[[Row], Fill | None], rows: Iterable[Row], limit_title: str, *, brief: bool
) -> list[Column[Row]]:
    def cell(draw: Callable[[Fill], Cell], otherwise: Line = NONE) -> Callable[[Row], Cell]:
        return lambda row: draw(fill) if (fill := fill_of(row)) else otherwise

    def field(name: str) -> Callable[[Row], object]:
        return lambda row: getattr(fill_of(row), name, None)

    def name(fill: Fill) -> str:
        return limit_name(fill.resource) if brief else fill.resource

    longest = max([4 if brief else 9, *(len(name(fill)) for row in rows if (fill := fill_of(row)))])
    resource = cell(lambda fill: [(name(fill), "dim" if brief else "")], [("none", "dim")])
    used = cell(lambda fill: figure(fill.resource, fill.used))
    limit = cell(lambda fill: [(amount(fill.resource, fill.limit), "dim")])
    return [
        Column("resource", resource, min(longest, 8 if brief else 16), longest, cut="middle", sort=field("resource")),
        Column("used", used, 6, optional=3 * brief, right=True, sort=field("used")),
        Column(limit_title, limit, 6 if brief else max(6, len(limit_title)), optional=3 * brief, right=True),
        Column("", cell(_gauge, []), 6, 40, optional=2, picture=True),
        Column(
            "full",
            cell(lambda fill: [(fullness(fill), "warn" if fill.banned else heat(fill.share))]),
            4,
            right=True,
            sort=field("share"),
        ),
    ]


def _gauge(fill: Fill) -> Cell:
    return lambda width: gauge(width, fill.share, tone=heat(fill.share, "accent"))
