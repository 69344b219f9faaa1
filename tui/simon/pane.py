"""Simon's settings, and the runs made with them, side by side."""

from __future__ import annotations

from collections.abc import Callable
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
from tui.simon import fields, runs
from tui.simon.run_page import CANCEL_RUN, SimonRunPage, draw_curves, progress_bar
from tui.simon.runs import SimonRun
from tui.simon.setup import SimonForm
from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.simon.policy import PUBLISHED_POLICIES, SimonPolicy
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.simon.progress import RunProgress

_RUNS_KEPT = 18


class SimonPane(View):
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
        KeyAction("compare", ("C",), "compare", "Run each of the paper's six policies", footer=2, changes_rows=True),
        CANCEL_RUN,
        KeyAction("save", ("W",), "save", "Save the settings as Simon's config files", footer=3),
    )
    page_types = (SimonRunPage,)

    def __init__(self) -> None:
        self._setup, self._runs = SimonForm(), list[SimonRun]()
        self._scene: ViewContext | None = None
        self._settings = ListPanel("Settings", self._fields, "settings", header=False)
        self._results = ListPanel("Runs", self._listing, "runs")
        self._chart = TextPanel("Fragmented GPUs", lambda _: self._draw, "overlay")
        super().__init__("Simon", self._settings, self._results, self._chart)

    def prepare(self, context: ViewContext) -> ApplyUpdate:
        self._scene = context
        return super().prepare(context)

    def on_unmount(self) -> None:
        self.action_cancel()

    @property
    def is_typing(self) -> bool:
        return self._setup.form.editing is not None

    def type_key(self, event: events.Key) -> None:
        if field := self._setup.form.editing:
            self._setup.form.press(field, event)

    def is_available(self, action: str) -> bool:
        if action == "cancel":
            return not all(run.is_over for run in self._runs)
        return action == "open" or (action != "expand" and super().is_available(action))

    def after_key(self) -> None:
        self._chart.redraw()

    def action_open(self) -> PickerRequest | View | None:
        row = self.active.selected
        return self._setup.form.edit(row) if isinstance(row, FormField) else SimonRunPage(row) if row else None

    def action_run(self) -> View:
        self._setup.check()
        return SimonRunPage(self._start(self._setup.policy)[0])

    def action_compare(self) -> None:
        self._setup.check()
        own = self._setup.policy
        self._start(*([] if own.published_as else [own]), *PUBLISHED_POLICIES.values())
        self.activate_panel(self._results)

    def action_cancel(self) -> None:
        for run in self._runs:
            run.task.cancel()

    def action_save(self) -> PickerRequest:
        def choice(folder: str) -> PickerChoice:
            return PickerChoice(folder, "", partial(self._save, expand_home(folder)))

        self._setup.check()
        return PickerRequest("Save in this new folder", [], choice, "simon-experiment")

    async def _save(self, folder: Path) -> str:
        setup = self._setup
        load = None if setup.source == fields.CONFIG else runs.scenario_loader(setup, self._current().snapshot, [])
        spec, policy = setup.spec, setup.policy

        def work() -> None:
            from ullage.simon.config_files import save_config

            save_config(folder, spec, policy, load() if load else None)

        await run_in_background("saving Simon's settings", work)
        options = ["--repack"] if setup.source == fields.CONFIG and setup.form.value(fields.REPACK) else []
        ceilings = ((field.label, setup.form.value(field)) for field in (fields.MAX_CPU, fields.MAX_MEMORY))
        options += [f"{name}={percent}" for name, percent in ceilings if percent < 100]
        return f"Saved simon-config.yaml in {folder}" + (f"; run it with {' '.join(options)}" if options else "")

    def _current(self) -> ViewContext:
        if self._scene is None:
            raise UllageError("still connecting; try again in a moment")
        return self._scene

    def _start(self, *policies: SimonPolicy) -> list[SimonRun]:
        context = self._current()
        self.action_cancel()
        started = runs.start_runs(self._setup, policies, context.source.store.snapshot(), context.request_refresh)
        self._runs = [*started, *self._runs][:_RUNS_KEPT]
        self._results.reset_cursor()
        return started

    def _fields(self, _: ViewContext, row_filter: RowFilter) -> Listing[FormField]:
        return self._setup.form.listing(self._setup.visible_fields, row_filter)

    def _listing(self, _: ViewContext, row_filter: RowFilter) -> Listing[SimonRun]:
        def figure(title: str, value: Callable[[RunProgress], float | None], form: str) -> Column[SimonRun]:
            def known(run: SimonRun) -> float | None:
                return value(run.progress) if run.progress else None

            def cell(run: SimonRun) -> Line:
                return [("–", "faint") if (size := known(run)) is None else (form.format(size), "")]

            return Column(title, cell, len(title), right=True, sort=known)

        columns: list[Column[SimonRun]] = [
            Column("policy", lambda run: [(str(run.policy), "strong")], 13, 16, sort=lambda run: str(run.policy)),
            figure("allocated", lambda picture: picture.analysis.allocated, "{:.2f}%"),
            figure("fragmented", lambda picture: picture.analysis.fragmented, "{:.2f}%"),
            figure("failed", lambda picture: len(picture.failures), "{:,}"),
            Column("", _state, 11),
            Column("", lambda run: [(run.title, "dim")], 21, 40, drop_priority=1),
        ]
        rows = [run for run in self._runs if row_filter(f"{run.policy} {run.title}", {})]
        notice = "None yet. x runs these settings; C compares the paper's six policies on them.", "dim"
        return Listing(columns, rows, lambda run: str(run.policy), notice, key=lambda run: str(id(run)))

    def _draw(self, width: int, height: int) -> list[Line]:
        """The run under the cursor stands out from those with the same source."""
        if not (chosen := self._results.selected):
            return []
        self._chart.set_caption(f"{chosen.policy} against the others")
        others = [(run, "faint") for run in self._runs if run.title == chosen.title and run is not chosen]
        return draw_curves([*others, (chosen, "accent")], "fragmentation")(width, height)


def _state(run: SimonRun) -> Callable[[int], Line]:
    if not run.is_over:
        return partial(progress_bar, run)
    state = ("● done", "ok") if run.verdict else ("✖ error", "bad") if run.error else ("cancelled", "dim")
    return lambda _: [state]
