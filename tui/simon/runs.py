"""Starting Simon simulations as background tasks, and what the console knows about each while it runs.

The simulator is imported inside the tasks, because loading it takes long enough to delay the screen.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING

from tui.shell.tasks import BackgroundTask, ReportProgress
from tui.simon import fields
from tui.simon.form import SimonForm
from ullage.errors import UllageError
from ullage.model.snapshot import Snapshot
from ullage.simon.policy import SimonPolicy

if TYPE_CHECKING:
    from ullage.simon.progress import RunProgress
    from ullage.simon.result import ExperimentResult
    from ullage.simon.run import Experiment
    from ullage.simon.scenario import SimonScenario
    from ullage.simon.simulation import SimonSimulation

ScenarioLoader = Callable[[], "SimonScenario"]

# A run's progress is measured at most this often. On a large cluster, the wait is this many times what measuring took.
_MIN_SECONDS_BETWEEN_UPDATES = 0.3
_UPDATE_INTERVAL_FACTOR = 8


@dataclass(eq=False)
class SimonRun:
    """One simulation that the user has started. Its background task updates the fields, and the console reads them."""

    policy: SimonPolicy
    title: str
    """The source, seed and load. Runs with the same title differ only in their policy, and are compared."""
    notes: list[str]
    """The notes from reading the input. Runs that were started together share this list."""
    progress: RunProgress | None = None
    """The latest measurement, or None if the run has not begun."""
    verdict: str = ""
    """Either "Success" or "Failed: …", once the run has reached its end."""
    succeeded: bool = False
    result_notes: list[str] = field(default_factory=list)
    """The notes from this run itself."""
    task: BackgroundTask[None] = field(init=False)

    @property
    def error(self) -> str:
        """Why the run could not be done, for example because a file is not valid."""
        return self.task.error

    @property
    def is_over(self) -> bool:
        return self.task.is_finished

    @property
    def share_done(self) -> float:
        """How much of the current phase is done, from 0 to 1."""
        return self.progress.done / max(1, self.progress.planned) if self.progress else 0


def scenario_loader(form: SimonForm, snapshot: Snapshot, notes: list[str]) -> ScenarioLoader:
    """Return a function that loads the scenario once, on any thread. Later changes to the form do not affect it."""
    source = form.source
    spec = form.spec
    repack = form.value(fields.REPACK)
    trace_paths = [form.value(fields.NODES_FILE), form.value(fields.PODS_FILE)] if source == fields.TRACE else []

    @cache
    def load() -> SimonScenario:
        from ullage.simon import cluster, loading, sample, trace

        if source == fields.CONFIG:
            return loading.load_scenario(spec, notes, repack=repack)
        if source == fields.CLUSTER:
            scenario = cluster.scenario_from_snapshot(snapshot, notes, repack=repack, nvidia=True)
        elif source == fields.TRACE:
            scenario = trace.read_trace(*trace_paths)
        else:
            scenario = sample.sample_scenario()
        return loading.with_additions(scenario, spec, notes)

    return load


def start_runs(
    form: SimonForm, policies: Sequence[SimonPolicy], snapshot: Snapshot, on_change: Callable[[], None]
) -> list[SimonRun]:
    """Start a run of the form's settings for each policy. The runs take turns, each waiting for the one before."""
    notes = [note for file_notes in form.notes.values() for note in file_notes]
    settings = form.spec.custom_config
    ceilings = form.ceilings
    load_scenario = scenario_loader(form, snapshot, notes)
    runs = [SimonRun(policy, _title(form), notes) for policy in policies]
    exports = len(runs) == 1  # Several runs would overwrite each other's files.

    def work(run: SimonRun, previous: SimonRun | None, report_progress: ReportProgress) -> None:
        from ullage.simon.run import Experiment

        if previous:
            previous.task.wait()
            if previous.error:  # This run would fail in the same way.
                raise UllageError(previous.error)
        report_progress(0)  # This ends the task if it was cancelled while it waited.
        _simulate(run, Experiment(load_scenario(), settings, run.policy, ceilings), report_progress, exports=exports)

    previous = None
    for run in runs:
        run.task = BackgroundTask("running a Simon simulation", partial(work, run, previous))
        run.task.start(on_change)
        previous = run
    return runs


def _title(form: SimonForm) -> str:
    tuning = form.spec.custom_config.workload_tuning_config
    title = f"{form.source_name}, seed {tuning.seed}"
    return f"{title}, ×{tuning.ratio:g}" if tuning.ratio > 0 else title


def _simulate(run: SimonRun, experiment: Experiment, report_progress: ReportProgress, *, exports: bool) -> None:
    """Run the experiment, and keep `run` up to date with its progress and then its result."""
    from ullage.simon.capacity import run_until_it_fits
    from ullage.simon.exports import export_snapshots
    from ullage.simon.progress import run_progress

    next_update = 0.0

    def update_progress(simulation: SimonSimulation) -> None:
        nonlocal next_update
        started = time.monotonic()
        if started >= next_update:
            run.progress = run_progress(simulation)
            seconds_taken = time.monotonic() - started
            next_update = started + max(_MIN_SECONDS_BETWEEN_UPDATES, _UPDATE_INTERVAL_FACTOR * seconds_taken)
        report_progress(run.share_done)

    result = run_until_it_fits(experiment, update_progress)
    run.progress = run_progress(result.simulation)
    run.result_notes = list(result.notes)
    if result.nodes_added:
        run.result_notes.append(f"{result.nodes_added:,} of the nodes had to be added")
    if exports and not run.task.is_cancelled:
        run.result_notes += [f"wrote {path}" for path in export_snapshots(result, experiment.settings.export_config)]
    run.succeeded = not result.failure_message
    run.verdict = _verdict(result)


def _verdict(result: ExperimentResult) -> str:
    if unscheduled := result.unscheduled:
        return f"Failed: {len(unscheduled):,} unscheduled"
    if message := result.failure_message:
        return f"Failed: {message}"
    return "Success"
