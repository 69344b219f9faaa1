"""The search for settings, and its frontier."""

from collections.abc import Callable, Sequence
from functools import partial

from tui.reporter.keys import CANCEL_SEARCH
from tui.shell.cells import draw_labeled_texts
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import ApplyUpdate, Listing, ListPanel, TextPanel
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.tasks import BackgroundTask
from tui.shell.view import View
from ullage.katalyst.flag_values import parse_float
from ullage.katalyst.setup import AgentSetup
from ullage.model.katalyst import AgentArgument
from ullage.reporter.formatting import summarize_changes
from ullage.reporter.grid_search import TuningPoint
from ullage.reporter.history import HeadroomHistory
from ullage.reporter.tune import tune
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.gauge import gauge
from widgets.plot import LinePlot, PlotMarker, PlotSeries
from widgets.text import Line

UseChanges = Callable[[Sequence[AgentArgument]], None]
_STEPS = 200


def ask_over_promise_limit(history: HeadroomHistory, setup: AgentSetup, take: UseChanges) -> PickerRequest:
    def choice(text: str) -> PickerChoice | None:
        percent = parse_float(text.removesuffix("%").strip())
        if percent is None or not 0 <= percent <= 100:
            return None
        return PickerChoice(
            f"{percent:g}%", "of the raw headroom", partial(TuningPage, history, setup, percent / 100, take)
        )

    usual = PickerChoice(
        "as now", "no more than the current settings do", partial(TuningPage, history, setup, None, take)
    )
    return PickerRequest(
        "The over-promise that you accept", [usual, *filter(None, map(choice, ("0.1", "0.25", "0.5", "1")))], choice
    )


class TuningPage(View):
    keys = (CANCEL_SEARCH,)

    def __init__(self, history: HeadroomHistory, setup: AgentSetup, accepted: float | None, take: UseChanges) -> None:
        self._search = BackgroundTask("searching for settings", partial(tune, history, setup, accepted))
        self._take = take
        self._history = history
        self._placed = False
        self._points = ListPanel("Frontier", self._listing, "points")
        self._plot = TextPanel("Wasted against over-promised", lambda _: self._draw)
        super().__init__("tune", TextPanel("Verdict", self._verdict, fit_content=True), self._plot, self._points)

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        result = self._search.start(context.request_refresh).result
        show = super().prepare(context)

        def update() -> None:
            show()
            if result and not self._placed and result.best in self._points.content.rows:
                self._placed = True
                self._points.move_to(self._points.content.rows.index(result.best))
                self._plot.redraw()

        return update

    def on_unmount(self) -> None:
        self.action_cancel()

    def is_available(self, action: str) -> bool:
        if not self._search.result and action in ("open", "filter", "sort", "copy"):
            return False
        return not self._search.is_finished if action == "cancel" else action == "open" or super().is_available(action)

    def after_key(self) -> None:
        self._plot.redraw()

    def action_cancel(self) -> None:
        self._search.cancel()

    async def action_open(self) -> None:
        if point := self._points.selected:
            self._take(point.changes)
            await self.app.run_action("back")

    def _verdict(self, _: ViewContext) -> Drawing:
        if result := self._search.result:
            estimate = "The history is an estimate. " * self._history.estimated
            return draw_labeled_texts([("●" if result.recommended else "○", estimate + result.verdict, "strong")])
        if self._search.is_cancelled:
            return draw_labeled_texts([("✖", "Cancelled.", "warn")])
        if self._search.error:
            return draw_labeled_texts([("✖", self._search.error, "warn")])
        return lambda width, _: [
            [
                (" Searching ", ""),
                *gauge(max(1, width - 18), self._search.progress),
                (f" {self._search.progress:.0%}", ""),
            ]
        ]

    def _listing(self, _: ViewContext, row_filter: RowFilter) -> Listing[TuningPoint]:
        if not (result := self._search.result):
            return Listing((), (), str)

        def mark(point: TuningPoint) -> Line:
            return [("★", "ok")] if point is result.best else [("○", "warn")] * (point is result.current)

        def share(title: str, value: Callable[[TuningPoint], float]) -> Column[TuningPoint]:
            return Column(title, lambda point: [(f"{value(point):.2%}", "")], 7, right=True, sort=value)

        columns: list[Column[TuningPoint]] = [
            Column("", mark, 1),
            share("over", lambda point: point.worst_over),
            share("wasted", lambda point: point.mean_wasted),
            share("offered", lambda point: point.mean_offered),
            Column("settings", lambda point: [(summarize_changes(point.changes), "")], 40, 80),
        ]
        points = sorted([result.current, *result.frontier], key=lambda point: point.worst_over)
        rows, detail = (
            [one for one in points if row_filter(summarize_changes(one.changes), {})],
            f"of {result.tried:,}, on the earlier part",
        )
        legend = [("★ best  ○ now  enter tries it", "dim")]
        return Listing(columns, rows, lambda point: summarize_changes(point.changes), legend=legend, detail=detail)

    def _draw(self, width: int, height: int) -> list[Line]:
        if not (result := self._search.result):
            return []
        points = [result.current, *result.frontier]
        widest = max(point.worst_over for point in points) or 1
        least_waste = [
            min((one.mean_wasted for one in result.frontier if one.worst_over <= widest * at / _STEPS), default=None)
            for at in range(_STEPS + 1)
        ]
        marked = (result.current, "○", "warn"), (self._points.selected, "●", "accent"), (result.best, "★", "ok")
        marks = [
            PlotMarker(point.worst_over / widest, point.mean_wasted, glyph, tone)
            for point, glyph, tone in marked
            if point
        ]
        top, ends = max(point.mean_wasted for point in points), ("0%", f"{widest:.2%} over-promised")
        return LinePlot([PlotSeries(least_waste, "accent")], top, "{:.1%}".format, ends, marks)(width, height)
