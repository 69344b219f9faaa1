"""Katalyst's reporter: its settings beside what they would have reported. Numpy is imported when it is first shown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textual import events

from tui.reporter.candidate import CandidateSettings
from tui.reporter.fields import SETTING_FIELDS, SettingField
from tui.reporter.keys import CANCEL_SEARCH
from tui.shell.cells import draw_labeled_texts, draw_notice
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import KeyAction
from tui.shell.panels import ApplyUpdate, Listing, ListPanel, Panel, TextPanel
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.view import View
from ullage.errors import UllageError
from ullage.katalyst.kinds import AGENT_KINDS
from ullage.katalyst.settings import AgentSettings
from ullage.katalyst.setup import agent_daemon_sets
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import CPU, MEMORY
from widgets.canvas import Drawing
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from tui.reporter.model import ReporterModel, ReporterViewData
    from tui.reporter.scorecard import ScoreRow

_SEVERITIES = {"error": ("✖", "bad"), "unknown": ("?", "warn"), "warning": ("▲", "warn")}


class ReporterPane(View):
    DEFAULT_CSS = """
    ReporterPane { layout: grid; grid-size: 2; grid-columns: 31 1fr; grid-rows: 1fr 7; }
    ReporterPane #scores { column-span: 2; }
    ReporterPane #lint { dock: bottom; max-height: 5; }
    .tall ReporterPane { grid-rows: 3fr 2fr; }
    .tall ReporterPane #lint { max-height: 7; }
    .wide ReporterPane { grid-columns: 60 1fr; }
    """

    keys = (
        KeyAction("resources", ("r",), "resource", "Switch between CPU and memory", footer=3, changes_rows=True),
        KeyAction("less", ("left", "h"), "less", "Lower the setting", footer=2, in_palette=False, changes_rows=True),
        KeyAction("more", ("right", "l"), "more", "Raise the setting", footer=2, in_palette=False, changes_rows=True),
        KeyAction("undo", ("u",), "undo", "Undo the last change of a setting", footer=2, changes_rows=True),
        KeyAction("reset", ("U",), "reset", "Undo all changes of the settings", footer=4, changes_rows=True),
        KeyAction("zoom", ("z",), "zoom", "Zoom in on the worst over-promise", footer=3, changes_rows=True),
        KeyAction("earlier", ("left_square_bracket",), "earlier", "Move the chart back in time", changes_rows=True),
        KeyAction("later", ("right_square_bracket",), "later", "Move the chart forward in time", changes_rows=True),
        KeyAction("history", ("H",), "history", "Fetch the history again, or from another source", footer=6),
        KeyAction("agent", ("D",), "agent", "Choose one of the agent's DaemonSets", footer=3),
        KeyAction("tune", ("T",), "tune", "Search for better settings", footer=2),
        KeyAction("export", ("E",), "export", "Show the changes as flags, Helm values or a patch", footer=3),
        KeyAction("apply", ("A",), "apply", "Patch the agent with the changes; needs --allow-writes", footer=3),
        KeyAction("restore", ("Z",), "restore", "Undo the last patch of the agent; needs --allow-writes"),
        CANCEL_SEARCH,
    )

    inputs = AGENT_KINDS

    def __init__(self) -> None:
        self._candidate = CandidateSettings()
        self._latest: tuple[ViewContext, ReporterViewData] | None = None
        self._settings = ListPanel("Settings", self._knobs, "settings", header=False)
        self._chart = Panel("Headroom", "chart")
        scores, lint = (
            ListPanel("Scorecard", self._scores, "scores"),
            TextPanel("Lint", self._lint, "lint", fit_content=True),
        )
        super().__init__("Reporter", self._settings, self._chart, scores, lint)

    @cached_property
    def _desk(self) -> ReporterModel:
        from tui.reporter.model import ReporterModel

        return ReporterModel()

    @property
    def _sight(self) -> ReporterViewData:
        if self._latest is None:
            raise UllageError("still connecting; try again in a moment")
        return self._latest[1]

    @property
    def _current(self) -> AgentSettings:
        return self._sight.setup.with_changes(()).settings_on(self._sight.node)

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        self._latest = context, (sight := self._desk.view_data(context, self._candidate.changes))
        show = super().prepare(context)

        def update() -> None:
            show()
            if isinstance(chart := sight.chart, tuple):
                self._chart.set_caption()
                self._chart.paint(draw_notice(*chart))
                return
            estimated = bool(sight.history and sight.history.estimated)
            legend = [("─ raw, estimated" if estimated else "─ raw", "warn" if estimated else "dim")]
            legend += [*((f" ─ {one.label}", one.tone) for one in chart.reports), (" ▂▅ over", "bad")]
            self._chart.set_caption(f"{chart.resource} on {sight.node}", legend)
            self._chart.paint(chart)

        return update

    @property
    def is_typing(self) -> bool:
        return self._candidate.typing is not None

    def type_key(self, event: events.Key) -> None:
        self._candidate.press(event, self._current)

    @property
    def shows_cluster_objects(self) -> bool:
        return False

    def is_available(self, action: str) -> bool:
        changed, writable = bool(self._candidate.edits), bool(self._latest and self._latest[0].source.writable)
        conditions = {
            **dict.fromkeys(["less", "more"], self.active is self._settings),
            **dict.fromkeys(["reset", "export", "apply"], changed),
            "undo": self._candidate.can_undo,
            "restore": writable,
            "agent": bool(self._latest and agent_daemon_sets(self._latest[0].snapshot)[1:]),
            "open": True,
            "filter": self.active is not self._settings or bool(self.filter_text),
            "sort": False,
        }
        return conditions[action] if action in conditions else super().is_available(action)

    def action_open(self) -> None:
        if isinstance(row := self.active.selected, SettingField):
            self._candidate.typing = row, self._candidate.text(row, self._current)
        elif row:
            self._desk.node, self._desk.middle = row.whose, None
            self.active.reset_cursor()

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

    def action_history(self) -> PickerRequest:
        from tui.reporter.model import HISTORY_SOURCES

        def choice(origin: str) -> PickerChoice:
            return PickerChoice(origin, "", partial(self._desk.read_from, origin))

        return PickerRequest(
            "History: pick a source, or type the path of a CSV or a log", list(map(choice, HISTORY_SOURCES)), choice
        )

    def action_agent(self) -> PickerRequest:
        found = agent_daemon_sets(self._latest[0].snapshot) if self._latest else []
        return PickerRequest(
            "Agent", [PickerChoice(one.key, "", partial(setattr, self._desk, "agent", one.key)) for one in found]
        )

    def action_tune(self) -> PickerRequest:
        from tui.reporter.tuning_page import ask_over_promise_limit

        if not (history := self._sight.history):
            raise UllageError("there is no history to search yet")
        return ask_over_promise_limit(history, self._sight.setup.with_changes(()), self._take)

    def action_export(self) -> PickerRequest:
        from tui.reporter.write_pages import ask_export_format

        return ask_export_format(self._sight.setup.with_changes(self._candidate.changes))

    def action_apply(self) -> View:
        return self._write(self._candidate.changes)

    def action_restore(self) -> View:
        return self._write(None)

    def _write(self, changes: Sequence[AgentArgument] | None) -> View:
        from tui.reporter.write_pages import WritePage

        if not (self._latest and (daemon_set := self._sight.setup.daemon_set)):
            raise UllageError("there is no agent to write to; E exports the changes")
        self._latest[0].source.require_writes()
        return WritePage(daemon_set, changes, self._candidate.reset)

    def _take(self, changes: Sequence[AgentArgument]) -> None:
        self._candidate.take(changes, self._current)

    def _knobs(self, _: ViewContext, row_filter: RowFilter) -> Listing[SettingField]:
        current, edits, typing = self._current, self._candidate.edits, self._candidate.typing
        marks = {problem.flag: _SEVERITIES[problem.severity] for problem in reversed(self._sight.problems)}

        def value(knob: SettingField) -> Callable[[int], Line]:
            text, typed = edits.get(knob, knob.entry(current).text), bool(typing and typing[0] == knob)
            cursor, tone = [("▏", "accent")] * typed, "accent strong" if knob in edits else ""
            return lambda width: [(f"…{text[2 - width :]}" if typed and len(text) >= width else text, tone), *cursor]

        def origin(knob: SettingField) -> Line:
            entry = knob.entry(current)
            return [(f"was {entry.text or 'empty'}" if knob in edits else entry.origin.partition(" ")[0], "dim")]

        columns: list[Column[SettingField]] = [
            Column("setting", lambda knob: [(knob.label, "")], 12, 15),
            Column("", lambda knob: [marks[knob.flag]] if knob.flag in marks else [], 1),
            Column("value", value, 10, 16),
            Column("from", origin, 12, 21, drop_priority=1),
        ]
        rows, daemon_set = (
            [knob for knob in SETTING_FIELDS if row_filter(f"{knob.label} {knob.flag}", {})],
            self._sight.setup.daemon_set,
        )
        return Listing(columns, rows, lambda knob: knob.label, detail=daemon_set.name if daemon_set else "defaults")

    def _scores(self, _: ViewContext, row_filter: RowFilter) -> Listing[ScoreRow]:
        from tui.reporter.scorecard import scorecard

        return scorecard(self._sight, row_filter)

    def _lint(self, _: ViewContext) -> Drawing:
        told = [(_SEVERITIES[one.severity][0], str(one), _SEVERITIES[one.severity][1]) for one in self._sight.problems]
        return draw_labeled_texts(
            [*(told or [("●", "No problems.", "ok")]), *(("?", note, "warn") for note in self._sight.notes)]
        )
