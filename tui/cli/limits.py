"""The columns that the throttles and quotas commands share."""

from tui.cli.report import number
from ullage.model.limits import Fill
from ullage.model.wording import amount, percent


def fill_cells(fill: Fill | None) -> list[str]:
    """The resource, used, the limit and how full that is."""
    if fill is None:
        return ["(no limits)", "-", "-", "-"]
    used = "?" if fill.used is None else amount(fill.resource, fill.used)
    return [fill.resource, used, amount(fill.resource, fill.limit), "?" if fill.share is None else percent(fill.share)]


def fill_record(fill: Fill | None) -> list[object]:
    return [fill.resource, number(fill.used), number(fill.limit)] if fill else [None] * 3
