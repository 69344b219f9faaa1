"""The search for settings, and its frontier."""

from collections.abc import Callable, Sequence
from functools import partial

from tui.cells import facts
from tui.filtering import Keep
from tui.later import Later
from tui.panels import Listing, ListPanel, TextPanel, Update
from tui.picker import Choice, Choose
from tui.scene import Scene
from tui.view import View
from ullage.errors import UllageError
from ullage.katalyst.setup import Setup
from ullage.katalyst.syntax import number
from ullage.model.katalyst import Argument
from ullage.reporter.history import History
from ullage.reporter.tune import Point, Tuning, tune
from ullage.reporter.wording import brief
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.gauge import gauge
from widgets.plot import LinePlot, Mark, Series
from widgets.text import Line

Take = Callable[[Sequence[Argument]], None]
_STEPS = 200


def ask_what_is_accepted(history: History, setup: Setup, take: Take) -> Choose:
    def choice(text: str) -> Choice | None:
        percent = number(text.removesuffix("%").strip())
        if percent is None or not 0 <= percent <= 100:
            return None
        return Choice(f"{percent:g}%", "of the raw headroom", partial(TuningPage, history, setup, percent / 100, take))

    usual = Choice("as now", "no more than the current settings do", partial(TuningPage, history, setup, None, take))
    return Choose(
        "The over-promise that you accept", [usual, *filter(None, map(choice, ("0.1", "0.25", "0.5", "1")))], choice
    )


class TuningPage(View):
    def __init__(self, history: History, setup: Setup, accepted: float | None, take: Take) -> None:
        self._search, self._take, self._history = partial(tune, history, setup, accepted), take, history
        self._later: Later[Tuning] = Later()
        self._done, self._cancelled, self._placed = 0.0, False, False
        self._points = ListPanel("Frontier", self._listing, "points")
        self._plot = TextPanel("Wasted against over-promised", lambda _: self._draw)
        super().__init__("tune", TextPanel("Verdict", self._verdict, snug=True), self._plot, self._points)

    def prepare(self, scene: Scene) -> Update:
        def progress(share: float) -> None:
            if self._cancelled:
                raise UllageError("Cancelled.")
            self._done = share
            scene.wake()

        result, show = self._later.ask(None, partial(self._search, progress), scene.wake), super().prepare(scene)

        def update() -> None:
            show()
            if result and not self._placed and result.best in self._points.sheet.rows:
                self._placed = True
                self._points.move_to(self._points.sheet.rows.index(result.best))
                self._plot.redraw()

        return update

    def on_unmount(self) -> None:
        self.action_cancel()

    def offers(self, action: str) -> bool:
        if not self._later.answer and action in ("open", "filter", "sort", "copy"):
            return False
        return not self._later.settled if action == "cancel" else action == "open" or super().offers(action)

    def after_key(self) -> None:
        self._plot.redraw()

    def action_cancel(self) -> None:
        self._cancelled = True

    async def action_open(self) -> None:
        if point := self._points.selected:
            self._take(point.changes)
            await self.app.run_action("back")

    def _verdict(self, _: Scene) -> Drawing:
        if result := self._later.answer:
            estimate = "The history is an estimate. " * self._history.estimated
            return facts([("●" if result.recommended else "○", estimate + result.verdict, "strong")])
        if self._later.error:
            return facts([("✖", self._later.error, "warn")])
        return lambda width, _: [
            [(" Searching ", ""), *gauge(max(1, width - 18), self._done), (f" {self._done:.0%}", "")]
        ]

    def _listing(self, _: Scene, keep: Keep) -> Listing[Point]:
        if not (result := self._later.answer):
            return Listing((), (), str)

        def mark(point: Point) -> Line:
            return [("★", "ok")] if point is result.best else [("○", "warn")] * (point is result.current)

        def share(title: str, value: Callable[[Point], float]) -> Column[Point]:
            return Column(title, lambda point: [(f"{value(point):.2%}", "")], 7, right=True, sort=value)

        columns: list[Column[Point]] = [
            Column("", mark, 1),
            share("over", lambda point: point.worst_over),
            share("wasted", lambda point: point.mean_wasted),
            share("offered", lambda point: point.mean_offered),
            Column("settings", lambda point: [(brief(point.changes), "")], 40, 80),
        ]
        points = sorted([result.current, *result.frontier], key=lambda point: point.worst_over)
        rows, detail = (
            [one for one in points if keep(brief(one.changes), {})],
            f"of {result.tried:,}, on the earlier part",
        )
        legend = [("★ best  ○ now  enter tries it", "dim")]
        return Listing(columns, rows, lambda point: brief(point.changes), legend=legend, detail=detail)

    def _draw(self, width: int, height: int) -> list[Line]:
        if not (result := self._later.answer):
            return []
        points = [result.current, *result.frontier]
        widest = max(point.worst_over for point in points) or 1
        least_waste = [
            min((one.mean_wasted for one in result.frontier if one.worst_over <= widest * at / _STEPS), default=None)
            for at in range(_STEPS + 1)
        ]
        marked = (result.current, "○", "warn"), (self._points.selected, "●", "accent"), (result.best, "★", "ok")
        marks = [
            Mark(point.worst_over / widest, point.mean_wasted, glyph, tone) for point, glyph, tone in marked if point
        ]
        top, ends = max(point.mean_wasted for point in points), ("0%", f"{widest:.2%} over-promised")
        return LinePlot([Series(least_waste, "accent")], top, "{:.1%}".format, ends, marks)(width, height)
