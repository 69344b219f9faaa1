"""The "Limits" panel on the page of a quota or throttle, and the help for the words that both panes use."""

from collections.abc import Sequence

from tui.limits.columns import AnyLimitRow, LimitColumn, page_columns
from tui.shell.keys import HelpTerm
from tui.shell.panels import Listing
from widgets.text import Span

LIMIT_TERMS = (
    HelpTerm("recount", "Usage counted from pods. ≠: status differs; ~: incomplete"),
    HelpTerm("shut", "A limit of zero, which allows nothing"),
)
_DIFFERS_LEGEND = [("≠ the pods add up to another figure than the status, which is enforced", "warn")]


def limits_listing(limit: LimitColumn, rows: Sequence[AnyLimitRow], if_empty: Span) -> Listing[AnyLimitRow]:
    """Return the table of one object's limits. `limit` is its `hard` or `threshold` column."""
    rows = [row for row in rows if row.usage]
    return Listing(
        page_columns(limit, rows),
        rows,
        name=lambda row: row.resource,
        notice=if_empty,
        legend=_DIFFERS_LEGEND if any(row.recount_differs for row in rows) else None,
    )
