"""The pages that export the user's changes to the Katalyst agent's settings, or write them to its DaemonSet."""

import atexit
from collections.abc import Callable, Sequence
from functools import partial

from textual import events

from tui.cli.output import print_note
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
from widgets.text import Line

_RUN_ONCE = None
"""A key for `LatestResult.get` that never changes, so that the work is never repeated."""


def ask_export_format(setup: AgentSetup) -> PickerRequest:
    """Return a picker that asks for a format, and then opens the export page."""
    choices = [
        PickerChoice(name, export_format.description, partial(ExportPage, setup, name))
        for name, export_format in EXPORT_FORMATS.items()
    ]
    return PickerRequest("Export as", choices)


class ExportPage(View):
    """The changes as text to copy, under any errors that lint finds in them."""

    def __init__(self, setup: AgentSetup, format_name: str) -> None:
        export_format = EXPORT_FORMATS[format_name]
        self._text = export_format.render(setup)
        self._format_name = format_name
        panels = []
        if errors := [("✖", str(message), "bad") for message in lint(setup) if message.is_error]:
            panels.append(TextPanel("Lint", lambda _: draw_labeled_texts(errors), fit_content=True))
        panels.append(TextPanel(export_format.description, lambda _: self._draw_text))
        super().__init__("export", *panels)

    def clipboard_text(self) -> ClipboardText:
        return ClipboardText(self._text, f"the {self._format_name}")

    def _draw_text(self, width: int, height: int) -> list[Line]:
        return [[(f" {line}", "accent")] for line in self._text.splitlines()]


class WritePage(View):
    """The diff of a patch to the agent's DaemonSet. The patch is sent once the user has typed the context's name."""

    def __init__(
        self, daemon_set: Workload, changes: Sequence[AgentArgument] | None, on_written: Callable[[], None]
    ) -> None:
        """If `changes` is None, the patch undoes the last write."""
        self._daemon_set = daemon_set
        self._changes = changes
        self._after_write = on_written
        self._plan: LatestResult[PatchPlan] = LatestResult("planning the patch")
        self._outcome: LatestResult[str] = LatestResult("patching the DaemonSet")
        self._typed_text: str | None = None
        """What the user has typed so far, or None if the prompt is not open."""
        self._confirmation: str | None = None
        """What the user had typed on pressing Enter."""
        diff_panel = TextPanel(f"DaemonSet {daemon_set.key}", self._diff_drawing)
        confirm_panel = TextPanel("Confirm", self._confirm_drawing, fit_content=True)
        super().__init__("undo" if changes is None else "apply", diff_panel, confirm_panel)

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        plan = self._plan.get(_RUN_ONCE, partial(self._make_plan, context.source), context.request_refresh)
        if plan and self._confirmation is not None:
            write = partial(self._write, context.source, plan, self._confirmation)
            self._outcome.get(_RUN_ONCE, write, context.request_refresh)
        return super().prepare(context)

    @property
    def is_typing(self) -> bool:
        return self._typed_text is not None

    def type_key(self, event: events.Key) -> None:
        text = self._typed_text or ""
        if event.key == "enter":
            self._confirmation = text
            self._typed_text = None
        elif event.key == "escape":
            self._typed_text = None
        else:
            self._typed_text = apply_key(text, event)

    def is_available(self, action: str) -> bool:
        if action == "open":
            return self._plan.result is not None and self._confirmation is None
        return super().is_available(action)

    def action_open(self) -> None:
        """Open the prompt for the context's name."""
        self._typed_text = ""

    def on_unmount(self) -> None:
        if self._confirmation is not None and not self._outcome.has_finished:
            atexit.register(self._print_outcome)  # The user left, or quit, before the page could show it.

    def _print_outcome(self) -> None:
        unknown = f"DaemonSet {self._daemon_set.key} may have been changed: check with `ullage reporter show`"
        print_note(self._outcome.result or self._outcome.error or unknown)

    def _make_plan(self, source: Source) -> PatchPlan:
        if self._changes is None:
            return plan_undo(source, self._daemon_set)
        return plan_apply(source, self._daemon_set, self._changes)

    def _write(self, source: Source, plan: PatchPlan, confirmation: str) -> str:
        message = execute_plan(source, plan, confirmation)
        self._after_write()
        return message

    def _diff_drawing(self, _: ViewContext) -> Drawing:
        if self._plan.error:
            return draw_labeled_texts([("✖", self._plan.error, "bad")])
        plan = self._plan.result
        if not plan:
            return draw_labeled_texts([("◌", "Asking the server for a dry run…", "dim")])
        entries: list[LabeledText] = []
        for line in plan.diff:
            sign, argument = line.split(" ", 1)
            entries.append((sign, argument, "ok" if sign == "+" else "bad"))
        entries.append(("●", "The server's dry run passed", "dim"))
        entries.append(("▲", plan.restart_summary, "warn strong"))
        entries += [("▲", caution, "warn") for caution in plan.cautions]
        return draw_labeled_texts(entries)

    def _confirm_drawing(self, context: ViewContext) -> Drawing:
        return draw_labeled_texts([self._status(context.source.name)])

    def _status(self, context_name: str) -> LabeledText:
        if self._typed_text is not None:
            return "›", f"Type the context's name, {context_name}, to write: {self._typed_text}▏", "accent"
        if self._outcome.result:
            return "●", self._outcome.result, "ok"
        if self._outcome.has_finished:
            return "✖", self._outcome.error, "bad"
        if self._confirmation is not None:
            return "◌", "Writing…", "dim"
        if self._plan.result:
            return "○", "Nothing is written yet. Press enter to confirm, or esc to go back.", ""
        return "○", "Nothing is written yet.", ""
