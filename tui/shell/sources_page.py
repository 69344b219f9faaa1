"""What is being read, and in full, what is wrong with it."""

from tui.shell.cells import SYNC_STATE_SYMBOLS, age_cell, draw_labeled_texts
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing, ListPanel, TextPanel
from tui.shell.session import ViewContext
from tui.shell.view import View
from ullage.model.incomplete import incomplete_inputs, why_no_usage
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.wording import format_age
from ullage.registry import all_inputs
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line


class SourcesPage(View):
    def __init__(self) -> None:
        super().__init__(
            "Sources", TextPanel("Connection", _connection, fit_content=True), ListPanel("Inputs", _inputs)
        )


def _connection(scene: ViewContext) -> Drawing:
    snapshot, metrics = scene.snapshot, scene.snapshot.metrics
    usage = f"unknown: {why_no_usage(snapshot)}"
    if metrics:
        unmatched = f"; {metrics.unmatched:,} series match no pod or node" if metrics.unmatched else ""
        usage = f"from {metrics.address or metrics.source}, {format_age(scene.now - metrics.taken)} ago{unmatched}"
    problems = [("Login", scene.source.notice(), "warn")]
    problems += [("Problem", gap.text, "warn") for gap in incomplete_inputs(snapshot, all_inputs())]
    return draw_labeled_texts(
        [("Reading", f"{scene.source.name}: {scene.source.address}", ""), *problems, ("Usage", usage, "")]
    )


def _inputs(scene: ViewContext, keep: RowFilter) -> Listing[str]:
    snapshot = scene.snapshot

    def state(source: str) -> Line:
        feed = snapshot.sync_status(source)
        symbol, tone = SYNC_STATE_SYMBOLS[feed.state]
        return [(f"{symbol} {feed.state}", tone)]

    def objects(source: str) -> Line:
        counted = snapshot.sync_status(source).has_data and source not in METRICS_INPUTS
        return [(f"{len(snapshot.objects.get(source, ())):,}", "")] if counted else []

    columns: list[Column[str]] = [
        Column(
            "input", lambda source: [(source.replace("ApplicationAware", "AAQ "), "")], 24, 31, cut="middle", sort=str
        ),
        Column("state", state, 11, sort=lambda source: snapshot.sync_status(source).state),
        Column("for", lambda source: age_cell(scene.now, snapshot.sync_status(source).since), 4, right=True),
        Column("objects", objects, 7, right=True),
        Column("note", lambda source: [(snapshot.sync_status(source).problem, "dim")], 20, 140),
    ]
    rows = [source for source in all_inputs() if keep(f"{source} {snapshot.sync_status(source).state}", {})]
    return Listing(columns, rows, lambda source: snapshot.sync_status(source).problem or source, key=str)
