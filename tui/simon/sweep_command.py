"""`simon sweep`."""

import re
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from cyclopts import Parameter

from tui.cli.options import DEFAULT_BASE_OPTIONS, BaseOptions, OutputFormat
from tui.cli.report import CommandReport
from tui.cli.runner import print_report
from ullage.errors import UllageError
from ullage.model.wording import did_you_mean
from ullage.simon.config import PUBLISHED, WorkloadScaling
from ullage.simon.policy import PUBLISHED_POLICIES
from ullage.simon.sweep import SweepResult
from ullage.simon.sweep import sweep as run_sweep

_POLICIES = "fgd,bestfit,dotproduct,gpupacking,gpuclustering,random"
_MOST_SEEDS = 10_000
_LOADS_SHOWN = (80, 90, 100, 110, 130)
_SEEDS = re.compile(r"\s*([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?\s*")


def sweep(
    *,
    nodes: Annotated[str, Parameter(help="The trace's CSV of nodes.")],
    pods: Annotated[str, Parameter(help="Its CSV of pods.")],
    policy: Annotated[str, Parameter(show_default=True, help="Names, joined by commas.")] = _POLICIES,
    seeds: Annotated[str, Parameter(show_default=True, help="One, a range, or several of those.")] = "42-51",
    ratio: Annotated[float, Parameter(show_default=True, help="The load to tune to; 0 leaves it as it is.")] = 1.3,
    jobs: Annotated[int | None, Parameter(help="Runs at once. Without it, one for each core.")] = None,
    output: OutputFormat = "table",
    options: BaseOptions = DEFAULT_BASE_OPTIONS,
) -> int:
    """Policies × seeds on a trace: allocation and fragmentation against arrived load."""
    return print_report(sweep_report(nodes, pods, policy, seeds, ratio, jobs), output, options.settings)


def sweep_report(nodes: str, pods: str, policies: str, seeds: str, ratio: float, jobs: int | None) -> CommandReport:
    names = list(dict.fromkeys(name.strip().lower() for name in policies.split(",")))
    for name in names:
        if name not in PUBLISHED_POLICIES:
            hint = did_you_mean(name, PUBLISHED_POLICIES)
            raise UllageError(f"--policy: {name!r} is not known{hint}")
    if not 0 <= ratio <= 100:
        raise UllageError("--ratio is the load to tune to, as a multiple of all GPUs, from 0 to 100")
    wanted = [(name, seed) for name in names for seed in _seeds(seeds)]
    settings = msgspec.structs.replace(PUBLISHED, workload_tuning_config=WorkloadScaling(ratio))
    runs = list(_with_progress(run_sweep(nodes, pods, settings, wanted, jobs), len(wanted)))
    header = ["policy", "seed", "arrived", "allocation", "fragmentation", "fragmentation_ratio"]
    records = [
        [one.policy, one.seed, load, *point]
        for one in runs
        for load, point in enumerate(zip(one.allocation, one.fragmentation, one.fragmentation_ratio, strict=True))
    ]
    return CommandReport({"runs": runs}, list(_means(runs, names)), [header, *records])


def _seeds(text: str) -> list[int]:
    spans = [_SEEDS.fullmatch(part) for part in text.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if not all(spans) or not all(ranges) or sum(map(len, ranges)) > _MOST_SEEDS:
        raise UllageError(f"--seeds takes up to {_MOST_SEEDS:,} seeds, as in 42, 42-51 or 1,5-7")
    return list(dict.fromkeys(seed for span in ranges for seed in span))


def _with_progress(runs: Iterator[SweepResult], total: int) -> Iterator[SweepResult]:
    began = time.monotonic()
    for done, curves in enumerate(runs, start=1):
        left = (time.monotonic() - began) / done * (total - done)
        line = f"{done} of {total}: {curves.policy}, seed {curves.seed}" + f"; about {left:.0f} s left" * (done < total)
        print(
            f"\r\x1b[K{line}" if sys.stderr.isatty() else line,
            end="" if sys.stderr.isatty() and done < total else "\n",
            file=sys.stderr,
            flush=True,
        )
        yield curves


def _means(runs: Sequence[SweepResult], policies: Sequence[str]) -> Iterator[list[str]]:
    """Over the seeds, in percent of all GPUs."""
    yield ["POLICY", "MEAN OF", *(f"AT {load}%" for load in _LOADS_SHOWN)]
    for figure in ("allocation", "fragmentation"):
        for policy in policies:
            curves = [getattr(one, figure) for one in runs if one.policy == policy]
            points = ([curve[load] for curve in curves if curve[load] is not None] for load in _LOADS_SHOWN)
            yield [policy, figure, *(f"{statistics.mean(known):.2f}%" if known else "-" for known in points)]
