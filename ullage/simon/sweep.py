"""A sweep: running one trace with many policies and seeds, in parallel on all cores."""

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
"""A value for each percent of arrived load from 0 to 130. It is None where the run never had that load."""
PolicyAndSeed = tuple[str, int]
"""One run of a sweep. The policy is a name in `PUBLISHED_POLICIES`."""


class SweepResult(Record, frozen=True, rename=None):
    """The result of one run of a sweep."""

    policy: str
    seed: int
    allocation: Curve
    """The allocated GPU, as a percentage of all GPUs."""
    fragmentation: Curve
    """The fragmented GPU, as a percentage of all GPUs."""
    fragmentation_ratio: Curve
    """The fragmented GPU, as a percentage of the idle GPU."""
    pods: int
    failed: int


_cached_trace = lru_cache(1)(read_trace)
"""Each process reads the trace once, however many runs it does."""


def sweep(
    nodes: str, pods: str, settings: SimonSettings, runs: Sequence[PolicyAndSeed], jobs: int | None = None
) -> Iterator[SweepResult]:
    """Yield the result of each run, in the order of `runs`. `nodes` and `pods` are the paths of the trace's files."""
    _cached_trace.cache_clear()
    _cached_trace(nodes, pods)  # An error in the files is then reported once, before any worker starts.
    run_one = partial(_run_one, nodes, pods, settings)
    workers = min(len(runs), jobs or os.cpu_count() or 1)
    if workers <= 1:
        yield from map(run_one, runs)
        return

    worker_end, parent_end = multiprocessing.Pipe(duplex=False)
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, initializer=_exit_with_parent, initargs=(worker_end,))
    try:
        yield from pool.map(run_one, runs)
    except BrokenProcessPool:
        raise UllageError("a worker of the sweep died, perhaps for lack of memory; try fewer --jobs") from None
    finally:
        parent_end.close()
        pool.shutdown(cancel_futures=True)
        worker_end.close()


def _exit_with_parent(pipe: Connection) -> None:
    """Make this worker exit as soon as the parent's end of the pipe closes, even if the parent was killed."""

    def wait_and_exit() -> None:
        pipe.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and then closes the pipe.
    threading.Thread(target=wait_and_exit, daemon=True).start()


def _run_one(nodes: str, pods: str, settings: SimonSettings, policy_and_seed: PolicyAndSeed) -> SweepResult:
    policy, seed = policy_and_seed
    settings = replace(settings, workload_tuning_config=replace(settings.workload_tuning_config, seed=seed))
    result = run(Experiment(_cached_trace(nodes, pods), settings, PUBLISHED_POLICIES[policy]))
    first_phase = result.simulation.phases[0]
    series = phase_series(first_phase)
    return SweepResult(
        policy=policy,
        seed=seed,
        allocation=series.by_load(series.percent_of_capacity(series.used)),
        fragmentation=series.by_load(series.percent_of_capacity(series.fragments)),
        fragmentation_ratio=series.by_load(series.percent_of_idle(series.fragments)),
        pods=len(first_phase.events),
        failed=len(first_phase.failures),
    )
