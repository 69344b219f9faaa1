"""Runs, one after another on a thread of their own. What they need is imported there, since it takes a moment."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from tui.simon import fields
from tui.simon.setup import Setup
from ullage.errors import described
from ullage.model.snapshot import Snapshot
from ullage.simon.policy import Policy

if TYPE_CHECKING:
    from ullage.simon.picture import Picture
    from ullage.simon.run import Experiment
    from ullage.simon.scenario import Scenario
    from ullage.simon.simulation import Simulation

_SECONDS_BETWEEN_PICTURES = 0.3
Loader = Callable[[], "Scenario"]


class _CancelledError(Exception):
    pass


@dataclass(eq=False)
class Run:
    policy: Policy
    title: str
    notes: list[str]
    picture: Picture | None = None
    verdict: str = ""
    """Once it has run to its end."""
    succeeded: bool = False
    error: str = ""
    remarks: list[str] = field(default_factory=list)
    cancelled: bool = False

    @property
    def is_over(self) -> bool:
        return bool(self.verdict or self.error or self.cancelled)


def loader(setup: Setup, snapshot: Snapshot, notes: list[str]) -> Loader:
    """For the form as it is now."""
    source, spec, repack = setup.source, setup.spec, setup.form.value(fields.REPACK)
    paths = [setup.form.value(one) for one in fields.OF_SOURCE[source]]

    def load() -> Scenario:
        from ullage.simon import cluster, loading, sample, trace

        if source == fields.CONFIG:
            return loading.load(spec, notes, repack=repack)
        if source == fields.CLUSTER:
            return loading.with_additions(cluster.copy_of(snapshot, notes, repack=repack, nvidia=True), spec, notes)
        return loading.with_additions(trace.read_trace(*paths) if paths else sample.sample(), spec, notes)

    return cache(load)


def start(setup: Setup, policies: Sequence[Policy], snapshot: Snapshot, wake: Callable[[], None]) -> list[Run]:
    notes, settings, ceilings = (
        [note for notes in setup.notes.values() for note in notes],
        setup.spec.custom_config,
        setup.ceilings,
    )
    load, tuning = loader(setup, snapshot, notes), settings.workload_tuning_config
    title = f"{setup.name}, seed {tuning.seed}" + f", ×{tuning.ratio:g}" * (tuning.ratio > 0)
    runs = [Run(policy, title, notes) for policy in policies]

    def work() -> None:
        from ullage.simon.run import Experiment

        for run in (run for run in runs if not run.is_over):
            try:
                _play(run, Experiment(load(), settings, run.policy, ceilings), wake, exports=len(runs) == 1)
            except _CancelledError:
                pass
            except Exception as error:
                for left in (run for run in runs if not run.is_over):  # They would meet it too.
                    left.error = described(error)
            wake()

    threading.Thread(target=work, name="simon", daemon=True).start()
    return runs


def _play(run: Run, experiment: Experiment, wake: Callable[[], None], *, exports: bool) -> None:
    from ullage.simon.capacity import run_until_it_fits
    from ullage.simon.exports import export
    from ullage.simon.picture import picture

    due = 0.0

    def watch(simulation: Simulation) -> None:
        nonlocal due
        if run.cancelled:
            raise _CancelledError
        if (began := time.monotonic()) >= due:
            run.picture = picture(simulation)
            due = began + max(_SECONDS_BETWEEN_PICTURES, 8 * (time.monotonic() - began))
            wake()

    outcome = run_until_it_fits(experiment, watch)
    run.picture, run.remarks = picture(outcome.simulation), list(outcome.notes)
    if outcome.nodes_added:
        run.remarks.append(f"{outcome.nodes_added:,} of the nodes had to be added")
    if exports and not run.cancelled:
        run.remarks += [f"wrote {path}" for path in export(outcome, experiment.settings.export_config)]
    complaint = f"{len(outcome.unscheduled):,} unscheduled" if outcome.unscheduled else outcome.complaint
    run.succeeded, run.verdict = not complaint, f"Failed: {complaint}" if complaint else "Success"
