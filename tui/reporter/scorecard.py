"""Current against candidate: the node on the chart, the fleet, then the other nodes."""

from functools import partial
from typing import NamedTuple

from tui.reporter.chart import HeadroomChart
from tui.reporter.model import FLEET, ReporterViewData
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing
from ullage.reporter.formatting import SCORECARD
from ullage.reporter.score import ReplayScore
from widgets.columns import Column
from widgets.text import Line


class ScoreRow(NamedTuple):
    whose: str
    side: str
    score: ReplayScore | None
    against: ReplayScore | None


def scorecard(sight: ReporterViewData, keep: RowFilter) -> Listing[ScoreRow]:
    if not (isinstance(sight.chart, HeadroomChart) and sight.scores):
        return Listing((), (), str, ("Nothing to score.", "dim"), detail=str(sight.history or ""))
    rows = [
        ScoreRow(whose, side, own[at] if own else None, own[0] if own and at else None)
        for whose, own in sight.scores.items()
        for at, side in enumerate(sight.sides)
        if keep(whose, {})
    ]

    def name(row: ScoreRow) -> Line:
        return [(row.whose, "strong" if row.whose in (sight.node, FLEET) else "")] * (row.side == sight.sides[0])

    columns: list[Column[ScoreRow]] = [
        Column("", name, 12, 32, cut="middle"),
        Column("", lambda row: [(row.side, "accent" if row.side == "candidate" else "dim")], 9),
        *(Column(title, partial(_cell, sight.chart.resource, title), 8, right=True) for title in SCORECARD),
    ]
    return Listing(
        columns, rows, lambda row: row.whose, key=lambda row: row.whose + row.side, detail=str(sight.history)
    )


def _cell(resource: str, title: str, row: ScoreRow) -> Line:
    if row.score is None:
        return [("…", "dim")]
    text = SCORECARD[title](resource, row.score)
    if row.against is None or text == SCORECARD[title](resource, row.against):
        return [(text, ""), (" ", "")]
    rose = _measure(title, row.score) > _measure(title, row.against)
    return [(text + ("↑" if rose else "↓"), "ok" if rose == (title == "offered") else "warn")]


def _measure(title: str, score: ReplayScore) -> float:
    figures = score.offered, score.wasted, score.over, score.over_time, score.follow_seconds or 0, score.changes
    return figures[[*SCORECARD].index(title)]
