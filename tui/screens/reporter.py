"""Katalyst's reporter: its settings beside what they would have reported. Numpy is imported when it is first shown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textual import events

from tui.cells import facts, notice
from tui.filtering import Keep
from tui.panels import Listing, ListPanel, Panel, TextPanel, Update
from tui.picker import Choice, Choose
from tui.reporter.candidate import Candidate
from tui.reporter.knobs import KNOBS, Knob
from tui.scene import Scene
from tui.view import View
from ullage.errors import UllageError
from ullage.katalyst.settings import Settings
from ullage.katalyst.setup import agents
from ullage.model.katalyst import Argument
from ullage.model.resources import CPU, MEMORY
from ullage.model.snapshot import AGENT_INPUTS
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from tui.reporter.desk import Desk, Sight
    from tui.reporter.scorecard import ScoreRow

_SEVERITIES = {"error": ("✖", "bad"), "unknown": ("?", "warn"), "warning": ("▲", "warn")}


class Reporter(View):
    inputs = AGENT_INPUTS

    def __init__(self) -> None:
        self._candidate = Candidate()
        self._latest: tuple[Scene, Sight] | None = None
        self._settings = ListPanel("Settings", self._knobs, "settings", header=False)
        self._chart = Panel("Headroom", "chart")
        scores, lint = ListPanel("Scorecard", self._scores, "scores"), TextPanel("Lint", self._lint, "lint", snug=True)
        super().__init__("Reporter", self._settings, self._chart, scores, lint)

    @cached_property
    def _desk(self) -> Desk:
        from tui.reporter.desk import Desk

        return Desk()

    @property
    def _sight(self) -> Sight:
        if self._latest is None:
            raise UllageError("still connecting; try again in a moment")
        return self._latest[1]

    @property
    def _current(self) -> Settings:
        return self._sight.setup.with_changes(()).on(self._sight.node)

    def prepare(self, scene: Scene) -> Update:
        self._latest = scene, (sight := self._desk.look(scene, self._candidate.changes))
        show = super().prepare(scene)

        def update() -> None:
            show()
            if isinstance(chart := sight.chart, tuple):
                self._chart.caption()
                self._chart.paint(notice(*chart))
                return
            estimated = bool(sight.history and sight.history.estimated)
            legend = [("─ raw, estimated" if estimated else "─ raw", "warn" if estimated else "dim")]
            legend += [*((f" ─ {one.label}", one.tone) for one in chart.reports), (" ▂▅ over", "bad")]
            self._chart.caption(f"{chart.resource} on {sight.node}", legend)
            self._chart.paint(chart)

        return update

    @property
    def is_typing(self) -> bool:
        return self._candidate.typing is not None

    def type_key(self, event: events.Key) -> None:
        self._candidate.press(event, self._current)

    def offers(self, action: str) -> bool:
        changed, writable = bool(self._candidate.edits), bool(self._latest and self._latest[0].source.writable)
        conditions = {
            **dict.fromkeys(["less", "more"], self.active is self._settings),
            **dict.fromkeys(["reset", "export", "apply"], changed),
            "undo": self._candidate.can_undo,
            "restore": writable,
            "agent": bool(self._latest and agents(self._latest[0].snapshot)[1:]),
            "open": True,
            "filter": self.active is not self._settings or bool(self.filter_text),
            "sort": False,
            "try": False,
        }
        return conditions[action] if action in conditions else super().offers(action)

    def action_open(self) -> None:
        if isinstance(row := self.active.selected, Knob):
            self._candidate.typing = row, self._candidate.text(row, self._current)
        elif row:
            self._desk.node, self._desk.middle = row.whose, None
            self.active.rewind()

    def action_more(self, way: int = 1) -> None:
        if knob := self._settings.selected:
            self._candidate.step(knob, way, self._current)

    def action_less(self) -> None:
        self.action_more(-1)

    def action_undo(self) -> None:
        self._candidate.undo()

    def action_reset(self) -> None:
        self._candidate.reset()

    def action_resources(self) -> None:
        self._desk.resource = MEMORY if self._desk.resource == CPU else CPU

    def action_zoom(self) -> None:
        self._desk.zoom_in()

    def action_later(self, way: int = 1) -> None:
        if not isinstance(chart := self._sight.chart, tuple):
            start, end = chart.span
            self._desk.middle = (start + end + way * (end - start)) // 2

    def action_earlier(self) -> None:
        self.action_later(-1)

    def action_history(self) -> Choose:
        from tui.reporter.desk import ORIGINS

        def choice(origin: str) -> Choice:
            return Choice(origin, "", partial(self._desk.read_from, origin))

        return Choose("History: pick a source, or type the path of a CSV or a log", list(map(choice, ORIGINS)), choice)

    def action_agent(self) -> Choose:
        found = agents(self._latest[0].snapshot) if self._latest else []
        return Choose("Agent", [Choice(one.key, "", partial(setattr, self._desk, "agent", one.key)) for one in found])

    def action_tune(self) -> Choose:
        from tui.screens.tuning import ask_what_is_accepted

        if not (history := self._sight.history):
            raise UllageError("there is no history to search yet")
        return ask_what_is_accepted(history, self._sight.setup.with_changes(()), self._take)

    def action_export(self) -> Choose:
        from tui.screens.writing import ask_for_form

        return ask_for_form(self._sight.setup.with_changes(self._candidate.changes))

    def action_apply(self) -> View:
        return self._write(self._candidate.changes)

    def action_restore(self) -> View:
        return self._write(None)

    def _write(self, changes: Sequence[Argument] | None) -> View:
        from tui.screens.writing import WritePage

        if not (self._latest and (daemon_set := self._sight.setup.daemon_set)):
            raise UllageError("there is no agent to write to; E exports the changes")
        self._latest[0].source.require_writes()
        return WritePage(daemon_set, changes, self._candidate.reset)

    def _take(self, changes: Sequence[Argument]) -> None:
        self._candidate.take(changes, self._current)

    def _knobs(self, _: Scene, keep: Keep) -> Listing[Knob]:
        current, edits, typing = self._current, self._candidate.edits, self._candidate.typing
        marks = {problem.flag: _SEVERITIES[problem.severity] for problem in reversed(self._sight.problems)}

        def value(knob: Knob) -> Callable[[int], Line]:
            text, typed = edits.get(knob, knob.entry(current).text), bool(typing and typing[0] == knob)
            cursor, tone = [("▏", "accent")] * typed, "accent strong" if knob in edits else ""
            return lambda width: [(f"…{text[2 - width :]}" if typed and len(text) >= width else text, tone), *cursor]

        def origin(knob: Knob) -> Line:
            entry = knob.entry(current)
            return [(f"was {entry.text or 'empty'}" if knob in edits else entry.origin.partition(" ")[0], "dim")]

        columns: list[Column[Knob]] = [
            Column("setting", lambda knob: [(knob.label, "")], 12, 15),
            Column("", lambda knob: [marks[knob.flag]] if knob.flag in marks else [], 1),
            Column("value", value, 10, 16),
            Column("from", origin, 12, 21, optional=1),
        ]
        rows, daemon_set = (
            [knob for knob in KNOBS if keep(f"{knob.label} {knob.flag}", {})],
            self._sight.setup.daemon_set,
        )
        return Listing(columns, rows, lambda knob: knob.label, detail=daemon_set.name if daemon_set else "defaults")

    def _scores(self, _: Scene, keep: Keep) -> Listing[ScoreRow]:
        from tui.reporter.scorecard import scorecard

        return scorecard(self._sight, keep)

    def _lint(self, _: Scene) -> Drawing:
        told = [(_SEVERITIES[one.severity][0], str(one), _SEVERITIES[one.severity][1]) for one in self._sight.problems]
        return facts([*(told or [("●", "No problems.", "ok")]), *(("?", note, "warn") for note in self._sight.notes)])
