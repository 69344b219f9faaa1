"""The columns that the throttles and quotas commands share."""

from tui.cli.report import number
from ullage.model.limits import Fill, Recount
from ullage.model.wording import amount, fullness


def fill_cells(fill: Fill | None, recount: Recount) -> list[str]:
    """The resource, used, our recount, the limit and how full that is."""
    if fill is None:
        return ["(no limits)", "-", "-", "-", "-"]
    counted = recount.of(fill)
    used = "?" if fill.used is None else amount(fill.resource, fill.used)
    ours = "?" if recount.used is None else "-" if counted is None else amount(fill.resource, counted)
    mark = " differs" if recount.differs(fill) else " incomplete" if recount.doubts and counted is not None else ""
    return [fill.resource, used, ours + mark, amount(fill.resource, fill.limit), fullness(fill)]


def fill_record(fill: Fill | None, recount: Recount) -> list[object]:
    return [fill.resource, number(fill.used), number(recount.of(fill)), number(fill.limit)] if fill else [None] * 4
