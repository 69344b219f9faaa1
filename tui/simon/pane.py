"""The Simon pane: a form with the settings of a simulation, and a list and a chart of the runs made with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events

from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.form import FormField
from tui.shell.keys import KeyAction
from tui.shell.panels import ApplyUpdate, Listing, ListPanel, TextPanel
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.tasks import run_in_background
from tui.shell.view import View
from tui.simon import fields
from tui.simon.drawing import draw_curves, progress_bar
from tui.simon.form import SimonForm
from tui.simon.run_page import CANCEL_RUN, SimonRunPage
from tui.simon.runs import SimonRun, scenario_loader, start_runs
from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.simon.policy import PUBLISHED_POLICIES, SimonPolicy
from widgets.columns import Cell, Column
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.simon.progress import RunProgress

_MAX_RUNS_KEPT = 18
_NO_RUNS_NOTICE = "No runs yet. Press x to run these settings, or C to compare the six policies of Simon's paper."


class SimonPane(View):
    """The pane in which the user sets up Simon simulations, starts them, and compares their results."""

    DEFAULT_CSS = """
    SimonPane { layout: grid; grid-size: 1; grid-rows: 1fr 9; }
    SimonPane #overlay { display: none; }
    .tall SimonPane { grid-rows: 1fr 9 12; }
    .tall SimonPane #overlay { display: block; }
    .wide.tall SimonPane { grid-size: 2; grid-rows: 12 1fr; }
    .wide.tall SimonPane #settings { row-span: 2; }
    """

    keys = (
        KeyAction("run", ("x",), "run", "Run a simulation with these settings", footer=2),
        KeyAction("compare", ("C",), "compare", "Run the six policies of Simon's paper", footer=2, changes_rows=True),
        CANCEL_RUN,
        KeyAction("save", ("W",), "save", "Save the settings as Simon's config files", footer=3),
    )
    page_types = (SimonRunPage,)

    def __init__(self) -> None:
        self._form = SimonForm()
        self._runs: list[SimonRun] = []
        """The most recently started runs come first."""
        self._view_context: ViewContext | None = None
        settings_panel = ListPanel("Settings", self._list_settings, "settings", header=False)
        self._runs_panel = ListPanel("Runs", self._list_runs, "runs")
        self._chart_panel = TextPanel("Fragmented GPUs", lambda _: self._draw_chart, "overlay")
        super().__init__("Simon", settings_panel, self._runs_panel, self._chart_panel)

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        self._view_context = context
        return super().prepare(context)

    def on_unmount(self) -> None:
        self.action_cancel()

    @property
    def is_typing(self) -> bool:
        return self._form.editing is not None

    def type_key(self, event: events.Key) -> None:
        if field := self._form.editing:
            self._form.press(field, event)

    def is_available(self, action: str) -> bool:
        if action == "cancel":
            return any(not run.is_over for run in self._runs)
        if action == "open":
            return True
        if action == "expand":
            return False
        return super().is_available(action)

    def after_key(self) -> None:
        self._chart_panel.redraw()  # The key may have moved the cursor to another run.

    def action_open(self) -> PickerRequest | View | None:
        """Edit the setting under the cursor, or open the page of the run under the cursor."""
        row = self.active.selected
        if isinstance(row, FormField):
            return self._form.edit(row)
        return SimonRunPage(row) if row else None

    def action_run(self) -> View:
        self._form.validate()
        (run,) = self._start([self._form.policy])
        return SimonRunPage(run)

    def action_compare(self) -> None:
        """Run every published policy, and before them the form's policy if it is a different one."""
        self._form.validate()
        policies = list(PUBLISHED_POLICIES.values())
        if not self._form.policy.published_as:
            policies.insert(0, self._form.policy)
        self._start(policies)
        self.activate_panel(self._runs_panel)

    def action_cancel(self) -> None:
        for run in self._runs:
            run.task.cancel()

    def action_save(self) -> PickerRequest:
        def choice(folder: str) -> PickerChoice:
            return PickerChoice(folder, "", partial(self._save, expand_home(folder)))

        self._form.validate()
        return PickerRequest("Save in this new folder", [], choice, "simon-experiment")

    async def _save(self, folder: Path) -> str:
        """Save the settings as Simon's config files, and return the message to show."""
        form = self._form
        spec = form.spec
        policy = form.policy
        # A config file already points to its nodes and pods. Any other source is saved as manifests.
        load_scenario = None
        if form.source != fields.CONFIG:
            load_scenario = scenario_loader(form, self._require_context().snapshot, notes=[])

        def work() -> None:
            from ullage.simon.config_files import save_config  # Imported late, so that the pane opens quickly.

            save_config(folder, spec, policy, load_scenario() if load_scenario else None)

        await run_in_background("saving Simon's settings", work)
        message = f"Saved simon-config.yaml in {folder}"
        if options := self._options_not_in_config():
            message += f"; run it with {' '.join(options)}"
        return message

    def _options_not_in_config(self) -> list[str]:
        """Return the flags and environment variables for the settings that a Simon config file cannot hold."""
        options = []
        if self._form.source == fields.CONFIG and self._form.value(fields.REPACK):
            options.append("--repack")
        for field in (fields.MAX_CPU, fields.MAX_MEMORY):
            percent = self._form.value(field)
            if percent < 100:
                options.append(f"{field.label}={percent}")
        return options

    def _require_context(self) -> ViewContext:
        if self._view_context is None:
            raise UllageError("still connecting; try again in a moment")
        return self._view_context

    def _start(self, policies: Sequence[SimonPolicy]) -> list[SimonRun]:
        """Cancel the runs that are still going, and start one for each policy."""
        context = self._require_context()
        self.action_cancel()
        started = start_runs(self._form, policies, context.source.store.snapshot(), context.request_refresh)
        self._runs = [*started, *self._runs][:_MAX_RUNS_KEPT]
        self._runs_panel.reset_cursor()
        return started

    def _list_settings(self, _: ViewContext, row_filter: RowFilter) -> Listing[FormField]:
        return self._form.listing(self._form.visible_fields, row_filter)

    def _list_runs(self, _: ViewContext, row_filter: RowFilter) -> Listing[SimonRun]:
        columns: list[Column[SimonRun]] = [
            Column(
                "policy",
                lambda run: [(str(run.policy), "strong")],
                width=13,
                max_width=16,
                sort=lambda run: str(run.policy),
            ),
            _number_column("allocated", lambda progress: progress.analysis.allocated, "{:.2f}%"),
            _number_column("fragmented", lambda progress: progress.analysis.fragmented, "{:.2f}%"),
            _number_column("failed", lambda progress: len(progress.failures), "{:,}"),
            Column("", _state_cell, width=11),
            Column("", lambda run: [(run.title, "dim")], width=21, max_width=40, drop_priority=1),
        ]
        rows = [run for run in self._runs if row_filter(f"{run.policy} {run.title}")]
        notice = (_NO_RUNS_NOTICE, "dim")
        return Listing(columns, rows, lambda run: str(run.policy), notice, key=lambda run: str(id(run)))

    def _draw_chart(self, width: int, height: int) -> list[Line]:
        """Draw the fragmentation of the run under the cursor, over that of the other runs with the same input."""
        selected = self._runs_panel.selected
        if not selected:
            return []
        self._chart_panel.set_caption(f"{selected.policy} against the others")
        others = [(run, "faint") for run in self._runs if run.title == selected.title and run is not selected]
        return draw_curves([*others, (selected, "accent")], "fragmentation")(width, height)


def _number_column(title: str, read: Callable[[RunProgress], float | None], template: str) -> Column[SimonRun]:
    """Return a column of the runs list that shows one number from each run's progress."""

    def value(run: SimonRun) -> float | None:
        return read(run.progress) if run.progress else None

    def cell(run: SimonRun) -> Line:
        number = value(run)
        return [("–", "faint")] if number is None else [(template.format(number), "")]

    return Column(title, cell, width=len(title), right=True, sort=value)


def _state_cell(run: SimonRun) -> Cell:
    if not run.is_over:
        return partial(progress_bar, run)
    if run.verdict:
        return [("● done", "ok")]
    if run.error:
        return [("✖ error", "bad")]
    return [("cancelled", "dim")]
