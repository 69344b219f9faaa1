"""Taking the Reporter's changes elsewhere: as text, or into the cluster."""

from collections.abc import Callable, Sequence
from functools import partial

from textual import events

from tui.cells import Fact, facts
from tui.later import Later
from tui.panels import Clipping, TextPanel, Update
from tui.picker import Choice, Choose
from tui.scene import Scene
from tui.typing_line import edited
from tui.view import View
from ullage.katalyst.setup import Setup
from ullage.model.katalyst import Argument
from ullage.model.workload import Workload
from ullage.reporter.apply import Plan, carry_out, plan_apply, plan_undo
from ullage.reporter.export import EXPORTS
from ullage.reporter.lint import lint
from ullage.sources.source import Source
from widgets.canvas import Drawing


def ask_for_form(setup: Setup) -> Choose:
    return Choose(
        "Export as", [Choice(form, use, partial(ExportPage, setup, form)) for form, (_, use) in EXPORTS.items()]
    )


class ExportPage(View):
    def __init__(self, setup: Setup, form: str) -> None:
        render, use = EXPORTS[form]
        self._clipping = Clipping(text := render(setup), f"the {form}")
        lines = [[(f" {line}", "accent")] for line in text.splitlines()]
        errors = [("✖", str(problem), "bad") for problem in lint(setup) if problem.severity == "error"]
        warning = [TextPanel("Lint", lambda _: facts(errors), snug=True)] * bool(errors)
        super().__init__("export", *warning, TextPanel(use, lambda _: lambda *_: lines))

    def clipping(self) -> Clipping:
        return self._clipping


class WritePage(View):
    """Without changes, it undoes the last write."""

    def __init__(self, daemon_set: Workload, changes: Sequence[Argument] | None, written: Callable[[], None]) -> None:
        self._daemon_set, self._changes, self._written = daemon_set, changes, written
        self._plan: Later[Plan] = Later()
        self._outcome: Later[str] = Later()
        self._typed: str | None = None
        self._confirmed: str | None = None
        panels = TextPanel(f"DaemonSet {daemon_set.key}", self._diff), TextPanel("Confirm", self._prompt, snug=True)
        super().__init__("undo" if changes is None else "apply", *panels)

    def prepare(self, scene: Scene) -> Update:
        plan = self._plan.ask(None, partial(self._make_plan, scene.source), scene.wake)
        if plan and self._confirmed is not None:
            self._outcome.ask(None, partial(self._write, scene.source, plan, self._confirmed), scene.wake)
        return super().prepare(scene)

    @property
    def is_typing(self) -> bool:
        return self._typed is not None

    def type_key(self, event: events.Key) -> None:
        typed, self._typed = self._typed or "", None
        if event.key == "enter":
            self._confirmed = typed
        elif event.key != "escape":
            self._typed = edited(typed, event)

    def offers(self, action: str) -> bool:
        return bool(self._plan.answer and self._confirmed is None) if action == "open" else super().offers(action)

    def action_open(self) -> None:
        self._typed = ""

    def _make_plan(self, source: Source) -> Plan:
        target, changes = self._daemon_set, self._changes
        return plan_undo(source, target) if changes is None else plan_apply(source, target, changes)

    def _write(self, source: Source, plan: Plan, typed: str) -> str:
        done = carry_out(source, plan, typed)
        self._written()
        return done

    def _diff(self, _: Scene) -> Drawing:
        if not (plan := self._plan.answer):
            return facts(
                [("✖", self._plan.error, "bad") if self._plan.error else ("◌", "Asking for a dry run…", "dim")]
            )
        lines: list[Fact] = [(line[0], line[2:], "ok" if line[0] == "+" else "bad") for line in plan.diff]
        lines += [("●", "The server's dry run passed", "dim"), ("▲", plan.restarts, "warn strong")]
        return facts([*lines, *(("▲", caution, "warn") for caution in plan.cautions)])

    def _prompt(self, scene: Scene) -> Drawing:
        name, outcome = scene.source.name, self._outcome
        if self._typed is not None:
            return facts([("›", f"Type the context's name, {name}, to write: {self._typed}▏", "accent")])
        if outcome.settled:
            return facts([("●", outcome.answer, "ok") if outcome.answer else ("✖", outcome.error, "bad")])
        if self._confirmed is not None:
            return facts([("◌", "Writing…", "dim")])
        return facts(
            [("○", "Nothing is written yet." + " Press enter to confirm, or esc." * bool(self._plan.answer), "")]
        )
