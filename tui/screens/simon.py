"""Simon's settings, and the runs made with them, side by side."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events

from tui.background import in_background
from tui.filtering import Keep
from tui.form import Field
from tui.panels import Listing, ListPanel, TextPanel, Update
from tui.picker import Choice, Choose
from tui.scene import Scene
from tui.screens.simon_run import RunPage, curves, progress
from tui.simon import fields, runs
from tui.simon.runs import Run
from tui.simon.setup import Setup
from tui.view import View
from ullage.errors import UllageError
from ullage.simon.policy import PUBLISHED_POLICIES, Policy
from ullage.sources.documents import at_home
from widgets.columns import Column
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.simon.picture import Picture

_RUNS_KEPT = 18


class Simon(View):
    def __init__(self) -> None:
        self._setup, self._runs = Setup(), list[Run]()
        self._scene: Scene | None = None
        self._settings = ListPanel("Settings", self._fields, "settings", header=False)
        self._results = ListPanel("Runs", self._listing, "runs")
        self._chart = TextPanel("Fragmented GPUs", lambda _: self._draw, "overlay")
        super().__init__("Simon", self._settings, self._results, self._chart)

    def prepare(self, scene: Scene) -> Update:
        self._scene = scene
        return super().prepare(scene)

    def on_unmount(self) -> None:
        self.action_cancel()

    @property
    def is_typing(self) -> bool:
        return self._setup.form.typing is not None

    def type_key(self, event: events.Key) -> None:
        if field := self._setup.form.typing:
            self._setup.form.press(field, event)

    def offers(self, action: str) -> bool:
        if action == "cancel":
            return not all(run.is_over for run in self._runs)
        return action == "open" or (action != "expand" and super().offers(action))

    def after_key(self) -> None:
        self._chart.redraw()

    def action_open(self) -> Choose | View | None:
        row = self.active.selected
        return self._setup.form.edit(row) if isinstance(row, Field) else RunPage(row) if row else None

    def action_run(self) -> View:
        self._setup.check()
        return RunPage(self._start(self._setup.policy)[0])

    def action_compare(self) -> None:
        self._setup.check()
        own = self._setup.policy
        self._start(*([] if own.published_as else [own]), *PUBLISHED_POLICIES.values())
        self._activate(self._results)

    def action_cancel(self) -> None:
        for run in self._runs:
            run.cancelled = True

    def action_save(self) -> Choose:
        def choice(folder: str) -> Choice:
            return Choice(folder, "", partial(self._save, at_home(folder)))

        self._setup.check()
        return Choose("Save in this new folder", [], choice, "simon-experiment")

    async def _save(self, folder: Path) -> str:
        setup = self._setup
        load = None if setup.source == fields.CONFIG else runs.loader(setup, self._current().snapshot, [])
        spec, policy = setup.spec, setup.policy

        def work() -> None:
            from ullage.simon.config_files import save_config

            save_config(folder, spec, policy, load() if load else None)

        await in_background(work)
        options = ["--repack"] if setup.source == fields.CONFIG and setup.form.value(fields.REPACK) else []
        ceilings = ((field.label, setup.form.value(field)) for field in (fields.MAX_CPU, fields.MAX_MEMORY))
        options += [f"{name}={percent}" for name, percent in ceilings if percent < 100]
        return f"Saved simon-config.yaml in {folder}" + (f"; run it with {' '.join(options)}" if options else "")

    def _current(self) -> Scene:
        if self._scene is None:
            raise UllageError("still connecting; try again in a moment")
        return self._scene

    def _start(self, *policies: Policy) -> list[Run]:
        scene = self._current()
        self.action_cancel()
        started = runs.start(self._setup, policies, scene.source.store.snapshot(), scene.wake)
        self._runs = [*started, *self._runs][:_RUNS_KEPT]
        self._results.rewind()
        return started

    def _fields(self, _: Scene, keep: Keep) -> Listing[Field]:
        return self._setup.form.listing(self._setup.shown, keep)

    def _listing(self, _: Scene, keep: Keep) -> Listing[Run]:
        def figure(title: str, value: Callable[[Picture], float | None], form: str) -> Column[Run]:
            def known(run: Run) -> float | None:
                return value(run.picture) if run.picture else None

            def cell(run: Run) -> Line:
                return [("–", "faint") if (size := known(run)) is None else (form.format(size), "")]

            return Column(title, cell, len(title), right=True, sort=known)

        columns: list[Column[Run]] = [
            Column("policy", lambda run: [(str(run.policy), "strong")], 13, 16, sort=lambda run: str(run.policy)),
            figure("allocated", lambda picture: picture.analysis.allocated, "{:.2f}%"),
            figure("fragmented", lambda picture: picture.analysis.fragmented, "{:.2f}%"),
            figure("failed", lambda picture: len(picture.failures), "{:,}"),
            Column("", _state, 11),
            Column("", lambda run: [(run.title, "dim")], 21, 40, optional=1),
        ]
        rows = [run for run in self._runs if keep(f"{run.policy} {run.title}", {})]
        notice = "None yet. x runs these settings; C compares the paper's six policies on them.", "dim"
        return Listing(columns, rows, lambda run: str(run.policy), notice, key=lambda run: str(id(run)))

    def _draw(self, width: int, height: int) -> list[Line]:
        """The run under the cursor stands out from those with the same source."""
        if not (chosen := self._results.selected):
            return []
        self._chart.caption(f"{chosen.policy} against the others")
        others = [(run, "faint") for run in self._runs if run.title == chosen.title and run is not chosen]
        return curves([*others, (chosen, "accent")], "fragmentation")(width, height)


def _state(run: Run) -> Callable[[int], Line]:
    if not run.is_over:
        return partial(progress, run)
    state = ("● done", "ok") if run.verdict else ("✖ error", "bad") if run.error else ("cancelled", "dim")
    return lambda _: [state]
