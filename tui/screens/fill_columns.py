"""What the throttles' and quotas' tables share: a row for each limit, used against it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from tui.cells import NONE, figure, heat, name_column, percentage, qualified
from tui.filtering import Keep
from tui.panels import Listing
from ullage.model.limits import Fill
from ullage.model.wording import amount, limit_name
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

    @property
    def resource(self) -> str:
        return self.fill.resource if self.fill else ""


def limit_rows(states: Iterable[State], name: Callable[[State], str], *, brief: bool) -> list[LimitRow[State]]:
    """With `brief`, each object's fullest limit alone."""
    return [
        LimitRow(state, name(state), fill, at == 0)
        for state in states
        for at, fill in enumerate((state.fills[:1] if brief else state.fills) or [None])
    ]


def limit_columns(
    title: str, limit_title: str, rows: Sequence[LimitRow[State]], *, brief: bool
) -> list[Column[LimitRow[State]]]:
    def name(row: LimitRow[State]) -> Line:
        return qualified(row.name) if row.fullest else toned(qualified(row.name), "dim")

    names = name_column(title, lambda row: row.name, rows, least=12 if brief else 18)
    return [replace(names, cell=name), *_fill_columns(lambda row: row.fill, rows, limit_title, brief=brief)]


def fill_listing(fills: Sequence[Fill], keep: Keep, limit_title: str, notice: tuple[str, str]) -> Listing[Fill]:
    """One object's limits, for its page."""

    def left(fill: Fill) -> Line:
        return figure(fill.resource, None if fill.used is None else fill.limit - fill.used, heat(fill.share, "ok"))

    columns = _fill_columns(lambda fill: fill, fills, limit_title, brief=False)
    columns.insert(3, Column("left", left, 7, right=True))
    return Listing(columns, [fill for fill in fills if keep(fill.resource, {})], lambda fill: fill.resource, notice)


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
    resource = cell(lambda fill: [(name(fill), "dim" if brief else "")], [("no limits", "dim")])
    used = cell(lambda fill: figure(fill.resource, fill.used))
    limit = cell(lambda fill: [(amount(fill.resource, fill.limit), "dim")])
    return [
        Column("resource", resource, min(longest, 6 if brief else 16), longest, cut="middle", sort=field("resource")),
        Column("used", used, 6, optional=3 * brief, right=True, sort=field("used")),
        Column(limit_title, limit, 6 if brief else max(6, len(limit_title)), optional=3 * brief, right=True),
        Column("", cell(_gauge, []), 6, 40, optional=2, picture=True),
        Column("full", cell(lambda fill: percentage(fill.share)), 4, right=True, sort=field("share")),
    ]


def _gauge(fill: Fill) -> Cell:
    return lambda width: gauge(width, fill.share, tone=heat(fill.share, "accent"))
