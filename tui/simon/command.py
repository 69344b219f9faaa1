"""`simon apply`."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from tui.cli.options import DEFAULT_BASE_OPTIONS, BaseOptions, OutputFormat
from tui.cli.report import CommandReport, Json
from tui.cli.runner import print_report
from tui.simon.sweep_command import sweep
from ullage.model import clock
from ullage.model.wording import pluralize
from ullage.simon.capacity import run_until_it_fits
from ullage.simon.exports import export_snapshots
from ullage.simon.loading import load_scenario, read_ceilings, read_config
from ullage.simon.log import log_messages
from ullage.simon.measures import ClusterAnalysis, analyse, phase_series
from ullage.simon.policy import PUBLISHED_POLICIES
from ullage.simon.result import ExperimentResult
from ullage.simon.run import Experiment
from ullage.simon.scheduler_config import read_policy
from widgets.text import align_columns, printable

app = App(name="simon", help="Run the scheduling simulations of Simon (open-simulator). They need no cluster.")
app.command(sweep)


@app.command
def apply(
    *,
    config: Annotated[str, Parameter(name=["--simon-config", "-f"], help="Simon's config file.")],
    scheduler_config: Annotated[
        str, Parameter(name=["--default-scheduler-config", "-s"], help="Its scheduler config. Without it, FGD.")
    ] = "",
    output: OutputFormat = "table",
    repack: Annotated[bool, Parameter(help="Schedule the pods that are bound too, and not only the others.")] = False,
    log: Annotated[bool, Parameter(help="Write Simon's [Report] and [Alloc] lines and analyses to stderr.")] = False,
    interactive: Annotated[bool, Parameter(alias="-i", help="Ask which apps to schedule.")] = False,
    extended_resources: Annotated[tuple[str, ...], Parameter(alias="-e", help="No effect, as in Simon.")] = (),
    use_greed: Annotated[bool, Parameter(help="No effect, as in Simon.")] = False,
    options: BaseOptions = DEFAULT_BASE_OPTIONS,
) -> int:
    """Run a config. The last line is Success! or Failed!, and both exit 0."""
    report = apply_report(config, scheduler_config, repack=repack, interactive=interactive, log=log)
    return print_report(report, output, options.settings)


def apply_report(config: str, scheduler_config: str, *, repack: bool, interactive: bool, log: bool) -> CommandReport:
    notes: list[str] = []
    spec = read_config(config, notes)
    policy = read_policy(scheduler_config, notes) if scheduler_config else PUBLISHED_POLICIES["fgd"]
    if not scheduler_config:
        notes.append("no -s was given, so the profile is fgd: FGDScore for nodes and for devices")
    if interactive:
        spec = msgspec.structs.replace(spec, app_list=tuple(app for app in spec.app_list if _wanted(app.name)))
    experiment = Experiment(
        load_scenario(spec, notes, repack=repack), spec.custom_config, policy, read_ceilings(os.environ)
    )
    outcome = run_until_it_fits(experiment)
    notes += outcome.notes
    written = [str(path) for path in export_snapshots(outcome, spec.custom_config.export_config)]
    if log:
        _log(outcome)
    pods, complaint = list(_pods(outcome)), outcome.failure_message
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
    return CommandReport(document, [], [header, *records], notes, text_by_format={"table": text}, notes_first=True)


def _wanted(app: str) -> bool:
    print(printable(f"Schedule app {app}? [Y/n] "), end="", file=sys.stderr, flush=True)
    return not sys.stdin.readline().strip().lower().startswith("n")


def _log(outcome: ExperimentResult) -> None:
    stamp = f'time="{clock.now():%Y-%m-%dT%H:%M:%SZ}" level=info'
    sys.stderr.writelines(f"{stamp} msg={json.dumps(message)}\n" for message in log_messages(outcome))


def _pods(outcome: ExperimentResult) -> Iterator[Json]:
    simulation = outcome.simulation
    for phase in simulation.phases:
        fragments = phase_series(phase).fragments.round(2).tolist()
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


def _summary(outcome: ExperimentResult, policy: str, written: Sequence[str]) -> Iterator[str]:
    simulation, failed = outcome.simulation, outcome.unscheduled
    added = f", of which {outcome.nodes_added:,} had to be added" * bool(outcome.nodes_added)
    yield align_columns([[event.task.pod.key, event.reason] for event in failed])
    yield f"Policy {policy} on {pluralize(len(simulation.nodes), 'node')}{added}\n"
    analyses = {analysis.tag: analysis for analysis in outcome.analyses} | {"Apps": analyse(simulation, "Apps")}
    rows = [["PHASE", "PODS", "FAILED", "CPU", "MEMORY", "GPU", "FRAGMENTED"]]
    for tag in dict.fromkeys(phase.tag for phase in simulation.phases):
        events = [one for phase in simulation.phases if phase.tag == tag for one in phase.events if not one.leaves]
        rows.append([tag, f"{len(events):,}", f"{sum(bool(one.reason) for one in events):,}", *_shares(analyses[tag])])
    yield align_columns(rows)
    yield "".join(f"Wrote {printable(path)}\n" for path in written)
    yield f"{outcome.failure_message}\nFailed!\n" if outcome.failure_message else "Success!\n"


def _shares(analysis: ClusterAnalysis) -> list[str]:
    pairs = [analysis.allocation[name] for name in ("cpu", "memory", "gpu_milli")]
    shares = [f"{100 * taken / total:.2f}%" if total else "-" for taken, total in pairs]
    return [
        *shares,
        f"{analysis.fragments / 1000:.2f} of {analysis.idle / 1000:.2f} idle GPUs"
        if analysis.fragmented is not None
        else "-",
    ]
