"""Runs, one after another, each as a background task. What they need is imported there, since it takes a moment."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING

from tui.shell.tasks import BackgroundTask, ReportProgress
from tui.simon import fields
from tui.simon.setup import SimonForm
from ullage.errors import UllageError
from ullage.model.snapshot import Snapshot
from ullage.simon.policy import SimonPolicy

if TYPE_CHECKING:
    from ullage.simon.progress import RunProgress
    from ullage.simon.run import Experiment
    from ullage.simon.scenario import SimonScenario
    from ullage.simon.simulation import SimonSimulation

_SECONDS_BETWEEN_PICTURES = 0.3
ScenarioLoader = Callable[[], "SimonScenario"]


@dataclass(eq=False)
class SimonRun:
    policy: SimonPolicy
    title: str
    notes: list[str]
    progress: RunProgress | None = None
    verdict: str = ""
    """Once it has run to its end."""
    succeeded: bool = False
    result_notes: list[str] = field(default_factory=list)
    task: BackgroundTask[None] = field(init=False)

    @property
    def error(self) -> str:
        return self.task.error

    @property
    def is_over(self) -> bool:
        return self.task.is_finished


def scenario_loader(setup: SimonForm, snapshot: Snapshot, notes: list[str]) -> ScenarioLoader:
    """For the form as it is now."""
    source, spec, repack = setup.source, setup.spec, setup.form.value(fields.REPACK)
    paths = [setup.form.value(one) for one in fields.FIELDS_BY_SOURCE[source]]

    def load() -> SimonScenario:
        from ullage.simon import cluster, loading, sample, trace

        if source == fields.CONFIG:
            return loading.load_scenario(spec, notes, repack=repack)
        if source == fields.CLUSTER:
            return loading.with_additions(
                cluster.scenario_from_snapshot(snapshot, notes, repack=repack, nvidia=True), spec, notes
            )
        return loading.with_additions(trace.read_trace(*paths) if paths else sample.sample_scenario(), spec, notes)

    return cache(load)


def start_runs(
    setup: SimonForm, policies: Sequence[SimonPolicy], snapshot: Snapshot, wake: Callable[[], None]
) -> list[SimonRun]:
    notes, settings, ceilings = (
        [note for notes in setup.notes.values() for note in notes],
        setup.spec.custom_config,
        setup.ceilings,
    )
    load, tuning = scenario_loader(setup, snapshot, notes), settings.workload_tuning_config
    title = f"{setup.name}, seed {tuning.seed}" + f", ×{tuning.ratio:g}" * (tuning.ratio > 0)
    runs = [SimonRun(policy, title, notes) for policy in policies]

    def work(run: SimonRun, previous: SimonRun | None, report_progress: ReportProgress) -> None:
        from ullage.simon.run import Experiment

        if previous:
            previous.task.wait()
            if previous.error:  # This run would fail in the same way.
                raise UllageError(previous.error)
        report_progress(0)
        _play(run, Experiment(load(), settings, run.policy, ceilings), report_progress, exports=len(runs) == 1)

    for previous, run in zip([None, *runs], runs, strict=False):
        run.task = BackgroundTask("running a Simon simulation", partial(work, run, previous)).start(wake)
    return runs


def _play(run: SimonRun, experiment: Experiment, report_progress: ReportProgress, *, exports: bool) -> None:
    from ullage.simon.capacity import run_until_it_fits
    from ullage.simon.exports import export_snapshots
    from ullage.simon.progress import run_progress

    due = 0.0

    def watch(simulation: SimonSimulation) -> None:
        nonlocal due
        if (began := time.monotonic()) >= due:
            run.progress = run_progress(simulation)
            due = began + max(_SECONDS_BETWEEN_PICTURES, 8 * (time.monotonic() - began))
        report_progress(run.progress.done / max(1, run.progress.planned) if run.progress else 0)

    outcome = run_until_it_fits(experiment, watch)
    run.progress, run.result_notes = run_progress(outcome.simulation), list(outcome.notes)
    if outcome.nodes_added:
        run.result_notes.append(f"{outcome.nodes_added:,} of the nodes had to be added")
    if exports and not run.task.is_cancelled:
        run.result_notes += [f"wrote {path}" for path in export_snapshots(outcome, experiment.settings.export_config)]
    complaint = f"{len(outcome.unscheduled):,} unscheduled" if outcome.unscheduled else outcome.failure_message
    run.succeeded, run.verdict = not complaint, f"Failed: {complaint}" if complaint else "Success"
