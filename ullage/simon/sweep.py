"""Policies × seeds on one trace, on every core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache, partial
from multiprocessing.connection import Connection

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.record import Record
from ullage.simon.config import SimonSettings
from ullage.simon.measures import phase_series
from ullage.simon.policy import PUBLISHED_POLICIES
from ullage.simon.run import Experiment, run
from ullage.simon.trace import read_trace

Curve = list[float | None]
"""For each percentage of arrived load from 0 to 130. None where the run had no such load."""


class SweepResult(Record, frozen=True, rename=None):
    policy: str
    seed: int
    allocation: Curve
    fragmentation: Curve
    """Both in percent of all GPUs."""
    fragmentation_ratio: Curve
    """In percent of the idle ones."""
    pods: int
    failed: int


_trace = lru_cache(1)(read_trace)


def sweep(
    nodes: str, pods: str, settings: SimonSettings, runs: Sequence[tuple[str, int]], jobs: int | None = None
) -> Iterator[SweepResult]:
    """Each run is a published policy's name and a seed. They are given in order, as they finish."""
    _trace.cache_clear()
    _trace(nodes, pods)  # A fault in the files is told once, and before any worker starts.
    work, workers = partial(_run, nodes, pods, settings), min(len(runs), jobs or os.cpu_count() or 1)
    if workers < 2:
        yield from map(work, runs)
        return
    theirs, ours = multiprocessing.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _hold, (theirs,))
    try:
        yield from pool.map(work, runs)
    except BrokenProcessPool:
        raise UllageError("a worker of the sweep died, perhaps for lack of memory; try fewer --jobs") from None
    finally:
        ours.close()
        pool.shutdown(cancel_futures=True)
        theirs.close()


def _hold(lifeline: Connection) -> None:
    """A worker leaves as soon as the parent lets go of the other end, be it done, interrupted or killed."""

    def leave() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave, daemon=True).start()


def _run(nodes: str, pods: str, settings: SimonSettings, which: tuple[str, int]) -> SweepResult:
    policy, seed = which
    settings = replace(settings, workload_tuning_config=replace(settings.workload_tuning_config, seed=seed))
    simulation = run(Experiment(_trace(nodes, pods), settings, PUBLISHED_POLICIES[policy])).simulation
    phase = simulation.phases[0]
    figures = phase_series(phase)
    curves = (
        figures.percent_of_capacity(figures.used),
        figures.percent_of_capacity(figures.fragments),
        figures.percent_of_idle(figures.fragments),
    )
    allocation, fragmentation, ratio = map(figures.by_load, curves)
    return SweepResult(policy, seed, allocation, fragmentation, ratio, len(phase.events), len(phase.failures))
