"""The columns that the throttles and quotas commands share."""

from tui.cli.report import in_base_units
from ullage.model.limits import LimitUsage, Recount
from ullage.model.wording import format_amount, format_fullness


def limit_table_cells(fill: LimitUsage | None, recount: Recount) -> list[str]:
    """The resource, used, our recount, the limit and how full that is."""
    if fill is None:
        return ["(no limits)", "-", "-", "-", "-"]
    counted = recount.used_for(fill)
    used = "?" if fill.used is None else format_amount(fill.resource, fill.used)
    ours = "?" if recount.used is None else "-" if counted is None else format_amount(fill.resource, counted)
    mark = (
        " differs"
        if recount.differs(fill)
        else " incomplete"
        if recount.incomplete_because and counted is not None
        else ""
    )
    return [fill.resource, used, ours + mark, format_amount(fill.resource, fill.limit), format_fullness(fill)]


def limit_csv_cells(fill: LimitUsage | None, recount: Recount) -> list[object]:
    return (
        [fill.resource, in_base_units(fill.used), in_base_units(recount.used_for(fill)), in_base_units(fill.limit)]
        if fill
        else [None] * 4
    )
