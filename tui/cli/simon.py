"""`simon apply` and `simon sweep`."""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator, Sequence

import msgspec

from tui.cli.report import Json, Report
from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.wording import count
from ullage.simon.capacity import run_until_it_fits
from ullage.simon.config import PUBLISHED, Scaling
from ullage.simon.lenient import nearest
from ullage.simon.measures import Analysis, analyse, course
from ullage.simon.policy import PUBLISHED_POLICIES, read_policy
from ullage.simon.run import Experiment, Outcome
from ullage.simon.sweep import Curves, sweep
from widgets.text import aligned, printable

_MOST_SEEDS = 10_000
_LOADS_SHOWN = (80, 90, 100, 110, 130)
_SEEDS = re.compile(r"\s*([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?\s*")


def apply(config: str, scheduler_config: str, *, repack: bool, interactive: bool, log: bool) -> Report:
    from ullage.simon.exports import export
    from ullage.simon.loading import ceilings, load, read_config

    notes: list[str] = []
    spec = read_config(config, notes)
    policy = read_policy(scheduler_config, notes) if scheduler_config else PUBLISHED_POLICIES["fgd"]
    if not scheduler_config:
        notes.append("no -s was given, so the profile is fgd: FGDScore for nodes and for devices")
    if interactive:
        spec = msgspec.structs.replace(spec, app_list=tuple(app for app in spec.app_list if _wanted(app.name)))
    experiment = Experiment(load(spec, notes, repack=repack), spec.custom_config, policy, ceilings(os.environ))
    outcome = run_until_it_fits(experiment, notes)
    written = [str(path) for path in export(outcome, spec.custom_config.export_config)]
    if log:
        _log(outcome)
    pods, complaint = list(_pods(outcome)), outcome.complaint
    document = {
        "success": not complaint,
        "reason": complaint or None,
        "policy": str(policy),
        "nodes_added": outcome.nodes_added,
        "pods": pods,
        "analyses": [vars(analysis) for analysis in outcome.analyses],
        "exports": written,
        "notes": notes,
    }
    header = ["phase", "namespace", "name", "node", "gpus", "fragmentation", "reason"]
    records = ([pod[key] if key != "gpus" else "-".join(map(str, pod[key])) for key in header] for pod in pods)
    text = "\n".join(filter(None, _summary(outcome, str(policy), written)))
    return Report(document, [], [header, *records], notes, prose={"table": text}, notes_first=True)


def _wanted(app: str) -> bool:
    print(printable(f"Schedule app {app}? [Y/n] "), end="", file=sys.stderr, flush=True)
    return not sys.stdin.readline().strip().lower().startswith("n")


def _log(outcome: Outcome) -> None:
    from ullage.simon.log import messages

    stamp = f'time="{clock.now():%Y-%m-%dT%H:%M:%SZ}" level=info'
    sys.stderr.writelines(f"{stamp} msg={json.dumps(message)}\n" for message in messages(outcome))


def _pods(outcome: Outcome) -> Iterator[Json]:
    simulation = outcome.simulation
    for phase in simulation.phases:
        fragments = course(phase).fragments.round(2).tolist()
        for (task, placed, reason, leaves, *_), after in zip(phase.events, fragments, strict=True):
            if not leaves:
                yield {
                    "phase": phase.tag,
                    "namespace": task.pod.namespace,
                    "name": task.pod.name,
                    "node": placed and placed.pod.node,
                    "gpus": placed.devices if placed else (),
                    "fragmentation": after,
                    "reason": reason or None,
                }


def _summary(outcome: Outcome, policy: str, written: Sequence[str]) -> Iterator[str]:
    simulation, failed = outcome.simulation, outcome.unscheduled
    added = f", of which {outcome.nodes_added:,} had to be added" * bool(outcome.nodes_added)
    yield aligned([[event.task.pod.key, event.reason] for event in failed])
    yield f"Policy {policy} on {count(len(simulation.nodes), 'node')}{added}\n"
    analyses = {analysis.tag: analysis for analysis in outcome.analyses} | {"Apps": analyse(simulation, "Apps")}
    rows = [["PHASE", "PODS", "FAILED", "CPU", "MEMORY", "GPU", "FRAGMENTED"]]
    for tag in dict.fromkeys(phase.tag for phase in simulation.phases):
        events = [one for phase in simulation.phases if phase.tag == tag for one in phase.events if not one.leaves]
        rows.append([tag, f"{len(events):,}", f"{sum(bool(one.reason) for one in events):,}", *_shares(analyses[tag])])
    yield aligned(rows)
    yield "".join(f"Wrote {printable(path)}\n" for path in written)
    yield f"{outcome.complaint}\nFailed!\n" if outcome.complaint else "Success!\n"


def _shares(analysis: Analysis) -> list[str]:
    pairs = [analysis.allocation[name] for name in ("cpu", "memory", "gpu_milli")]
    shares = [f"{100 * taken / total:.2f}%" if total else "-" for taken, total in pairs]
    return [
        *shares,
        f"{analysis.fragments / 1000:.2f} of {analysis.idle / 1000:.2f} idle GPUs" if pairs[-1][1] else "-",
    ]


def run_sweep(nodes: str, pods: str, policies: str, seeds: str, ratio: float, jobs: int | None) -> Report:
    names = list(dict.fromkeys(name.strip().lower() for name in policies.split(",")))
    for name in names:
        if name not in PUBLISHED_POLICIES:
            hint = nearest(name, list(PUBLISHED_POLICIES)) or f"; there are {', '.join(PUBLISHED_POLICIES)}"
            raise UllageError(f"--policy: {name!r} is not known{hint}")
    if not 0 <= ratio <= 100:
        raise UllageError("--ratio is the load to tune to, as a multiple of all GPUs, from 0 to 100")
    wanted = [(name, seed) for name in names for seed in _seeds(seeds)]
    settings = msgspec.structs.replace(PUBLISHED, workload_tuning_config=Scaling(ratio))
    runs = list(_with_progress(sweep(nodes, pods, settings, wanted, jobs), len(wanted)))
    header = ["policy", "seed", "arrived", "allocation", "fragmentation", "fragmentation_ratio"]
    records = [
        [one.policy, one.seed, load, *point]
        for one in runs
        for load, point in enumerate(zip(one.allocation, one.fragmentation, one.fragmentation_ratio, strict=True))
    ]
    return Report({"runs": runs}, list(_means(runs, names)), [header, *records])


def _seeds(text: str) -> list[int]:
    spans = [_SEEDS.fullmatch(part) for part in text.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if not all(spans) or not all(ranges) or sum(map(len, ranges)) > _MOST_SEEDS:
        raise UllageError(f"--seeds takes up to {_MOST_SEEDS:,} seeds, as in 42, 42-51 or 1,5-7")
    return list(dict.fromkeys(seed for span in ranges for seed in span))


def _with_progress(runs: Iterator[Curves], total: int) -> Iterator[Curves]:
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


def _means(runs: Sequence[Curves], policies: Sequence[str]) -> Iterator[list[str]]:
    """Over the seeds, in percent of all GPUs."""
    yield ["POLICY", "MEAN OF", *(f"AT {load}%" for load in _LOADS_SHOWN)]
    for figure in ("allocation", "fragmentation"):
        for policy in policies:
            curves = [getattr(one, figure) for one in runs if one.policy == policy]
            points = ([curve[load] for curve in curves if curve[load] is not None] for load in _LOADS_SHOWN)
            yield [policy, figure, *(f"{statistics.mean(known):.2f}%" if known else "-" for known in points)]
