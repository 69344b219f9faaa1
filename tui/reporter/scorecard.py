"""The Reporter pane's Scorecard panel, which compares the current settings with the user's candidate on each node."""

from functools import partial
from typing import NamedTuple

from tui.reporter.model import CANDIDATE, TOTAL_ROW, ReporterViewData
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing
from ullage.reporter.formatting import SCORE_COLUMNS, ScoreColumn
from ullage.reporter.score import ReplayScore
from widgets.columns import Column
from widgets.text import Line


class ScoreRow(NamedTuple):
    """The score of one node, or the total of all nodes, under one set of settings."""

    name: str
    side: str
    """Which settings: "current" or "candidate"."""
    score: ReplayScore | None
    """None while it is being computed."""
    baseline: ReplayScore | None
    """In a candidate's row, the score of the current settings."""


def scorecard_listing(data: ReporterViewData, row_filter: RowFilter) -> Listing[ScoreRow]:
    """Return the rows for the node on the chart, then for the total, then for the other nodes."""
    if not data.chart or not data.scores:
        return Listing.empty(("Nothing to score.", "dim"), detail=str(data.history or ""))
    rows = []
    for name, scores in data.scores.items():
        if not row_filter(name):
            continue
        for index, side in enumerate(data.sides):
            score = scores[index] if scores else None
            baseline = scores[0] if scores and index > 0 else None
            rows.append(ScoreRow(name, side, score, baseline))

    def name_cell(row: ScoreRow) -> Line:
        if row.side != data.sides[0]:
            return []
        return [(row.name, "strong" if row.name in (data.node, TOTAL_ROW) else "")]

    columns: list[Column[ScoreRow]] = [
        Column("", name_cell, width=12, max_width=32, cut="middle"),
        Column("", lambda row: [(row.side, "accent" if row.side == CANDIDATE else "dim")], width=9),
    ]
    for column in SCORE_COLUMNS:
        columns.append(Column(column.title, partial(_score_cell, data.chart.resource, column), width=8, right=True))
    return Listing(columns, rows, lambda row: row.name, key=lambda row: row.name + row.side, detail=str(data.history))


def _score_cell(resource: str, column: ScoreColumn, row: ScoreRow) -> Line:
    """Return the figure, with an arrow if it differs from that of the current settings."""
    if row.score is None:
        return [("…", "dim")]
    text = column.text(resource, row.score)
    if row.baseline is None or text == column.text(resource, row.baseline):
        return [(text, ""), (" ", "")]
    is_higher = (column.value(row.score) or 0) > (column.value(row.baseline) or 0)
    arrow = "↑" if is_higher else "↓"
    return [(text + arrow, "ok" if is_higher == column.higher_is_better else "warn")]
