"""Taking the Reporter's changes elsewhere: as text, or into the cluster."""

from collections.abc import Callable, Sequence
from functools import partial

from textual import events

from tui.shell.cells import LabeledText, draw_labeled_texts
from tui.shell.context import ViewContext
from tui.shell.line_editing import apply_key
from tui.shell.panels import ApplyUpdate, ClipboardText, TextPanel
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.tasks import LatestResult
from tui.shell.view import View
from ullage.katalyst.setup import AgentSetup
from ullage.model.katalyst import AgentArgument
from ullage.model.workload import Workload
from ullage.reporter.apply import PatchPlan, execute_plan, plan_apply, plan_undo
from ullage.reporter.export import EXPORT_FORMATS
from ullage.reporter.lint import lint
from ullage.sources.source import Source
from widgets.canvas import Drawing


def ask_export_format(setup: AgentSetup) -> PickerRequest:
    return PickerRequest(
        "Export as",
        [PickerChoice(form, use, partial(ExportPage, setup, form)) for form, (_, use) in EXPORT_FORMATS.items()],
    )


class ExportPage(View):
    def __init__(self, setup: AgentSetup, form: str) -> None:
        render, use = EXPORT_FORMATS[form]
        self._clipping = ClipboardText(text := render(setup), f"the {form}")
        lines = [[(f" {line}", "accent")] for line in text.splitlines()]
        errors = [("✖", str(problem), "bad") for problem in lint(setup) if problem.severity == "error"]
        warning = [TextPanel("Lint", lambda _: draw_labeled_texts(errors), fit_content=True)] * bool(errors)
        super().__init__("export", *warning, TextPanel(use, lambda _: lambda *_: lines))

    def clipboard_text(self) -> ClipboardText:
        return self._clipping


class WritePage(View):
    """Without changes, it undoes the last write."""

    def __init__(
        self, daemon_set: Workload, changes: Sequence[AgentArgument] | None, written: Callable[[], None]
    ) -> None:
        self._daemon_set, self._changes, self._written = daemon_set, changes, written
        self._plan: LatestResult[PatchPlan] = LatestResult("planning the patch")
        self._outcome: LatestResult[str] = LatestResult("patching the DaemonSet")
        self._typed: str | None = None
        self._confirmed: str | None = None
        panels = (
            TextPanel(f"DaemonSet {daemon_set.key}", self._diff),
            TextPanel("Confirm", self._prompt, fit_content=True),
        )
        super().__init__("undo" if changes is None else "apply", *panels)

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        plan = self._plan.get(None, partial(self._make_plan, context.source), context.request_refresh)
        if plan and self._confirmed is not None:
            self._outcome.get(
                None, partial(self._write, context.source, plan, self._confirmed), context.request_refresh
            )
        return super().prepare(context)

    @property
    def is_typing(self) -> bool:
        return self._typed is not None

    def type_key(self, event: events.Key) -> None:
        typed, self._typed = self._typed or "", None
        if event.key == "enter":
            self._confirmed = typed
        elif event.key != "escape":
            self._typed = apply_key(typed, event)

    def is_available(self, action: str) -> bool:
        return bool(self._plan.result and self._confirmed is None) if action == "open" else super().is_available(action)

    def action_open(self) -> None:
        self._typed = ""

    def _make_plan(self, source: Source) -> PatchPlan:
        target, changes = self._daemon_set, self._changes
        return plan_undo(source, target) if changes is None else plan_apply(source, target, changes)

    def _write(self, source: Source, plan: PatchPlan, typed: str) -> str:
        done = execute_plan(source, plan, typed)
        self._written()
        return done

    def _diff(self, _: ViewContext) -> Drawing:
        if not (plan := self._plan.result):
            return draw_labeled_texts(
                [("✖", self._plan.error, "bad") if self._plan.error else ("◌", "Asking for a dry run…", "dim")]
            )
        lines: list[LabeledText] = [(line[0], line[2:], "ok" if line[0] == "+" else "bad") for line in plan.diff]
        lines += [("●", "The server's dry run passed", "dim"), ("▲", plan.restart_summary, "warn strong")]
        return draw_labeled_texts([*lines, *(("▲", caution, "warn") for caution in plan.cautions)])

    def _prompt(self, context: ViewContext) -> Drawing:
        name, outcome = context.source.name, self._outcome
        if self._typed is not None:
            return draw_labeled_texts([("›", f"Type the context's name, {name}, to write: {self._typed}▏", "accent")])
        if outcome.has_finished:
            return draw_labeled_texts([("●", outcome.result, "ok") if outcome.result else ("✖", outcome.error, "bad")])
        if self._confirmed is not None:
            return draw_labeled_texts([("◌", "Writing…", "dim")])
        return draw_labeled_texts(
            [("○", "Nothing is written yet." + " Press enter to confirm, or esc." * bool(self._plan.result), "")]
        )
