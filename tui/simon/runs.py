"""Runs, one after another on a thread of their own. What they need is imported there, since it takes a moment."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from tui.simon import fields
from tui.simon.setup import SimonForm
from ullage.errors import safe_message
from ullage.model.snapshot import Snapshot
from ullage.simon.policy import SimonPolicy

if TYPE_CHECKING:
    from ullage.simon.progress import RunProgress
    from ullage.simon.run import Experiment
    from ullage.simon.scenario import SimonScenario
    from ullage.simon.simulation import SimonSimulation

_SECONDS_BETWEEN_PICTURES = 0.3
ScenarioLoader = Callable[[], "SimonScenario"]


class _CancelledError(Exception):
    pass


@dataclass(eq=False)
class SimonRun:
    policy: SimonPolicy
    title: str
    notes: list[str]
    progress: RunProgress | None = None
    verdict: str = ""
    """Once it has run to its end."""
    succeeded: bool = False
    error: str = ""
    result_notes: list[str] = field(default_factory=list)
    cancelled: bool = False

    @property
    def is_over(self) -> bool:
        return bool(self.verdict or self.error or self.cancelled)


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

    def work() -> None:
        from ullage.simon.run import Experiment

        for run in (run for run in runs if not run.is_over):
            try:
                _play(run, Experiment(load(), settings, run.policy, ceilings), wake, exports=len(runs) == 1)
            except _CancelledError:
                pass
            except Exception as error:
                for left in (run for run in runs if not run.is_over):  # They would meet it too.
                    left.error = safe_message(error)
            wake()

    threading.Thread(target=work, name="simon", daemon=True).start()
    return runs


def _play(run: SimonRun, experiment: Experiment, wake: Callable[[], None], *, exports: bool) -> None:
    from ullage.simon.capacity import run_until_it_fits
    from ullage.simon.exports import export_snapshots
    from ullage.simon.progress import run_progress

    due = 0.0

    def watch(simulation: SimonSimulation) -> None:
        nonlocal due
        if run.cancelled:
            raise _CancelledError
        if (began := time.monotonic()) >= due:
            run.progress = run_progress(simulation)
            due = began + max(_SECONDS_BETWEEN_PICTURES, 8 * (time.monotonic() - began))
            wake()

    outcome = run_until_it_fits(experiment, watch)
    run.progress, run.result_notes = run_progress(outcome.simulation), list(outcome.notes)
    if outcome.nodes_added:
        run.result_notes.append(f"{outcome.nodes_added:,} of the nodes had to be added")
    if exports and not run.cancelled:
        run.result_notes += [f"wrote {path}" for path in export_snapshots(outcome, experiment.settings.export_config)]
    complaint = f"{len(outcome.unscheduled):,} unscheduled" if outcome.unscheduled else outcome.failure_message
    run.succeeded, run.verdict = not complaint, f"Failed: {complaint}" if complaint else "Success"
