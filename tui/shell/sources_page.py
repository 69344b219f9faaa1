"""The page that the `i` key opens: everything that Ullage reads, and the full text of each error."""

from tui.shell.cells import age_cell, draw_labeled_texts
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.sync_symbols import SYNC_STATE_SYMBOLS
from tui.shell.view import View
from ullage.model.incomplete import incomplete_inputs, why_no_usage
from ullage.model.metrics import METRICS_INPUTS, RATE_WINDOW
from ullage.model.wording import format_age
from ullage.registry import all_inputs
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line


class SourcesPage(View):
    """The state of the connection, and a row for each watched kind and each source of metrics."""

    def __init__(self) -> None:
        connection = TextPanel("Connection", _draw_connection, fit_content=True)
        super().__init__("Sources", connection, ListPanel("Inputs", _inputs_listing))


def _draw_connection(context: ViewContext) -> Drawing:
    source = context.source
    entries = [("Reading", f"{source.name}: {source.address}", ""), ("Login", source.notice(), "warn")]
    for incomplete in incomplete_inputs(context.snapshot, all_inputs()):
        entries.append(("Problem", incomplete.text, "warn"))
    entries.append(("Usage", _describe_metrics(context), ""))
    return draw_labeled_texts(entries)


def _describe_metrics(context: ViewContext) -> str:
    metrics = context.snapshot.metrics
    if not metrics:
        return f"unknown: {why_no_usage(context.snapshot)}"
    text = f"from {metrics.address or metrics.source}, {format_age(context.now - metrics.taken)} ago"
    if metrics.matcher:
        text += f"; only the series with {metrics.matcher}"
    if metrics.rate_window != RATE_WINDOW:
        text += f"; CPU is averaged over {format_age(metrics.rate_window)}, because Prometheus scrapes rarely"
    if metrics.unmatched:
        text += f"; {metrics.unmatched:,} series match no pod or node"
    return text


def _inputs_listing(context: ViewContext, row_filter: RowFilter) -> Listing[str]:
    """Return a row for each input. Copying a row copies its error, if it has one."""
    statuses = {name: context.snapshot.sync_status(name) for name in all_inputs()}

    def name_cell(name: str) -> Line:
        return [(name.replace("ApplicationAware", "AAQ "), "")]

    def state_cell(name: str) -> Line:
        symbol, tone = SYNC_STATE_SYMBOLS[statuses[name].state]
        return [(f"{symbol} {statuses[name].state}", tone)]

    def count_cell(name: str) -> Line:
        if name in METRICS_INPUTS or not statuses[name].has_data:
            return []
        return [(f"{len(context.snapshot.objects.get(name, ())):,}", "")]

    columns: list[Column[str]] = [
        Column("input", name_cell, width=24, max_width=31, cut="middle", sort=str),
        Column("state", state_cell, width=11, sort=lambda name: statuses[name].state),
        Column("for", lambda name: age_cell(context.now, statuses[name].since), width=4, right=True),
        Column("objects", count_cell, width=7, right=True),
        Column("note", lambda name: [(statuses[name].problem, "dim")], width=20, max_width=140),
    ]
    rows = [name for name, status in statuses.items() if row_filter(f"{name} {status.state}")]
    return Listing(columns, rows, lambda name: statuses[name].problem or name, key=str)
