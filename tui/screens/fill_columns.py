"""The columns that throttles and quotas share: a resource, used against its limit."""

from collections.abc import Callable, Iterable, Sequence

from tui.cells import NONE, figure, heat, percentage
from tui.filtering import Keep
from tui.panels import Listing
from ullage.model.limits import Fill
from ullage.model.wording import amount, percent, resource_name
from widgets.columns import Cell, Column, Row
from widgets.gauge import gauge
from widgets.text import Line


def fill_columns(
    fullest: Callable[[Row], Fill | None], rows: Iterable[Row], limit_title: str, *, brief: bool = False
) -> list[Column[Row]]:
    def cell(draw: Callable[[Fill], Cell], otherwise: Cell = NONE) -> Callable[[Row], Cell]:
        return lambda row: draw(fill) if (fill := fullest(row)) else otherwise

    def name(fill: Fill) -> str:
        return resource_name(fill.resource.removeprefix("requests.")) if brief else fill.resource

    def share(row: Row) -> float | None:
        return fill.share if (fill := fullest(row)) else None

    longest = max([4 if brief else 9, *(len(name(fill)) for row in rows if (fill := fullest(row)))])
    return [
        Column(
            "resource",
            cell(lambda fill: [(name(fill), "dim" if brief else "")], [("no limits", "dim")]),
            min(longest, 6 if brief else 16),
            longest,
            cut="middle",
            sort=lambda row: fill.resource if (fill := fullest(row)) else None,
        ),
        Column("used", cell(lambda fill: figure(fill.resource, fill.used)), 6, optional=3 * brief, right=True),
        Column(limit_title, cell(_limit), 6 if brief else max(6, len(limit_title)), optional=3 * brief, right=True),
        Column("", cell(_gauge, lambda _: []), 6, 24, optional=2),
        Column("full", cell(lambda fill: percentage(fill.share)), 4, right=True, sort=share),
    ]


def _limit(fill: Fill) -> Line:
    return [(amount(fill.resource, fill.limit), "dim")]


def _gauge(fill: Fill) -> Cell:
    return lambda width: gauge(width, fill.share, tone=heat(fill.share, "accent"))


def others_cell(fills: Sequence[Fill]) -> Line:
    """The limits behind the fullest one."""
    return [
        span
        for fill in fills[1:]
        for span in (
            (f"{fill.resource} ", "dim"),
            (("?" if fill.share is None else percent(fill.share)) + "  ", heat(fill.share)),
        )
    ]


def fill_listing(fills: Sequence[Fill], keep: Keep, limit_title: str, notice: tuple[str, str]) -> Listing[Fill]:
    def left(fill: Fill) -> Line:
        return figure(fill.resource, None if fill.used is None else fill.limit - fill.used, heat(fill.share, "ok"))

    columns = fill_columns(lambda fill: fill, fills, limit_title)
    columns.insert(3, Column("left", left, 7, right=True))
    return Listing(columns, [fill for fill in fills if keep(fill.resource, {})], lambda fill: fill.resource, notice)
