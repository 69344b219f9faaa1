import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from cyclopts import Group, Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import CommandReport, Json, in_base_units, raise_if_failed
from tui.cli.runner import run_report
from tui.pending.json_output import fix_as_json
from tui.pending.text_output import workload_as_text
from ullage.errors import UllageError
from ullage.files.documents import expand_home
from ullage.model.limits import LimitUsage
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.wording import format_usage, join_some, pluralize, short_limit_name
from ullage.registry import all_inputs
from ullage.sources.kinds import NODE, POD
from ullage.sources.source import Source
from ullage.triage.fixes.search import Fixes, find_fixes
from ullage.triage.pending_workload import PendingWorkload
from ullage.whatif.answer import WhatIfAnswer
from ullage.whatif.answer import answer as play
from ullage.whatif.comparison import ComparisonRow, compare
from ullage.whatif.fork import Fork
from ullage.whatif.scenario import Change, read_scenario, save_scenario
from ullage.whatif.survival import FailureResult
from ullage.whatif.verbs import all_verbs
from widgets.text import align_columns, printable

_Many = Annotated[tuple[str, ...], Parameter(group=Group("Changes, in this order. Each is repeatable", sort_key=0))]
_FIXED, _IN_FULL, _LISTED = 10, 3, 20


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ChangeOptions:
    """
    Parameters
    ----------
    scenario
        A saved scenario.
    add
        A file of manifests; - is standard input.
    requests
        KIND/NAMESPACE/NAME[/CONTAINER]:cpu=1,memory=2Gi
    scale
        KIND/NAMESPACE/NAME=REPLICAS
    drain
        Nodes by name, or a label selector.
    lose
        Likewise, such as zone=eu-west-1a.
    add_nodes
        A node, a pool or a file with a Node; then =NUMBER, or =auto for the fewest.
    quota
        NAMESPACE/NAME:requests.cpu=100
    throttle
        NAMESPACE/NAME:cpu=100
    clock
        A time in RFC 3339, or a duration from now.
    max_copies
        Then count how many more fit, of a file or of KIND/NAMESPACE/NAME.
    survive
        Then try the loss of each `node`, or each `zone`.
    """

    scenario: _Many = ()
    add: Annotated[_Many, Parameter(allow_leading_hyphen=True)] = ()
    requests: _Many = ()
    scale: _Many = ()
    drain: _Many = ()
    lose: _Many = ()
    add_nodes: _Many = ()
    quota: _Many = ()
    throttle: _Many = ()
    clock: _Many = ()
    max_copies: Annotated[_Many, Parameter(allow_leading_hyphen=True)] = ()
    survive: _Many = ()


_NO_CHANGES = ChangeOptions()


@dataclass(frozen=True)
class WorkloadWithFixes:
    """A workload that would stay pending. Its `fixes` are None if they were not searched for."""

    workload: PendingWorkload
    fixes: Fixes | None


def whatif(
    *,
    changes: ChangeOptions = _NO_CHANGES,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
    save: Annotated[str, Parameter(help="Also write the changes to this file, as a scenario.")] = "",
    strict: Annotated[
        bool, Parameter(help="Exit 1 for any caution too, such as a budget that blocks a drain.")
    ] = False,
) -> int:
    """Try changes on a copy of the cluster. Exits 1 if they don't fit, and 3 if that can't be told."""
    scenario = [change for path in changes.scenario for change in read_scenario(path)]
    scenario += [Change(verb, text) for verb in all_verbs() for text in getattr(changes, verb.replace("-", "_"))]
    if not (scenario or changes.scenario):
        raise UllageError("give a change, such as --drain NODE or --add FILE; --help lists them")
    return run_report(options, output, partial(_report, scenario, options.namespace, output, save, strict))


def _report(
    scenario: Sequence[Change], namespace: str | None, form: str, save: str, strict: bool, source: Source
) -> CommandReport:
    raise_if_failed(snapshot := source.load([kind for kind in all_inputs() if kind not in METRICS_INPUTS]), [POD, NODE])
    try:
        found = play(
            Fork(snapshot, source.now(), source.assumptions, namespace or source.namespace), scenario, _progress
        )
    finally:
        print("\r\x1b[K" * sys.stderr.isatty(), end="", file=sys.stderr)
    if save:
        save_scenario(expand_home(save), scenario)
    outcome, rows = found.outcome, compare(found.outcome)
    explained = [
        WorkloadWithFixes(
            one.workload, find_fixes(outcome.explainer, one.workload, source.kubectl) if at < _FIXED else None
        )
        for at, one in enumerate(found.stranded)
    ]
    document = _document(found, explained, rows)
    records = [
        [row["pod"], row.get("node"), row.get("summary")] for row in (*document["unplaced"], *document["placed"])
    ]
    text = "\n".join(filter(None, _prose(found, explained, rows, source))) if form == "table" else ""
    notes = [*outcome.plan.explainer.throttles.assumptions, *(f"not evaluated: {text}" for text in found.not_evaluated)]
    return CommandReport(
        document,
        [],
        [["pod", "node", "summary"], *records],
        notes,
        found.fits is not None,
        found.fits is False or (strict and bool(found.cautions)),
        {"table": text},
    )


def _progress(share: float) -> None:
    if sys.stderr.isatty() and share:
        print(f"\rplacing {share:.0%} ", end="", file=sys.stderr, flush=True)


def _document(found: WhatIfAnswer, explained: Sequence[WorkloadWithFixes], rows: Sequence[ComparisonRow]) -> Json:
    outcome, copies = found.outcome, next(iter(found.copies), None)
    unplaced = [
        {"pod": key, "summary": why.summary or (why.refusal.message if why.refusal else why.cause), "cause": why.cause}
        | {"workload": one.workload.subject, "state": why.obstacle}
        for one in found.stranded
        for why in [one.workload.explanation]
        for key in one.keys
    ]
    return {
        "fits": found.fits,
        "verdicts": found.verdicts,
        "tight": outcome.borderline or any(one.borderline for one in found.copies),
        "placed": [
            {
                "pod": one.queued.key,
                "node": one.pod.node,
                "from": one.queued.previous_node or None,
                "role": one.queued.reason,
            }
            for one in outcome.placed
        ],
        "unplaced": unplaced,
        "still_waiting": [fate.queued.key for fate in outcome.still_waiting],
        "preempted": [{"pod": one.pod.key, "node": one.pod.node, "by": one.preemptor} for one in outcome.run.victims],
        "nodes_added": outcome.nodes_added,
        **({"copies": copies.number, "copies_stopped_by": copies.stopped_by or None} if copies else {}),
        "losses": [_loss(report.domain, loss) for report in found.failure_reports for loss in report.losses],
        "fixes": [
            {"workload": one.workload.subject, **fix_as_json(fix)}
            for one in explained
            if one.fixes
            for fix in one.fixes.found
        ],
        "compared": [row._asdict() | {"before": _fill(row.before), "after": _fill(row.after)} for row in rows],
        "cautions": found.cautions,
        "not_evaluated": found.not_evaluated,
    }


def _fill(fill: LimitUsage | None) -> Json | None:
    return {"used": in_base_units(fill.used), "limit": in_base_units(fill.limit)} if fill else None


def _prose(
    found: WhatIfAnswer, explained: Sequence[WorkloadWithFixes], rows: Sequence[ComparisonRow], source: Source
) -> Iterator[str]:
    outcome = found.outcome
    yield "".join(f"{printable(line)}\n" for line in (*found.verdicts, *(f"  ! {text}" for text in found.cautions)))
    yield _limited(
        [
            [loss.name, pluralize(loss.stranded, "pod"), loss.summary]
            for one in found.failure_reports
            for loss in one.losses
        ]
    )
    yield from (workload_as_text(one.workload, one.fixes or Fixes(), source.now()) for one in explained[:_IN_FULL])
    yield _limited(
        [
            [one.workload.subject, pluralize(one.workload.count, "pod"), one.workload.explanation.cause]
            for one in explained[_IN_FULL:]
        ]
    )
    yield _limited([["preempts", one.pod.key, f"on {one.pod.node}"] for one in outcome.run.victims])
    nodes: dict[tuple[str, str], Counter[str]] = {}
    for fate in outcome.placed:
        nodes.setdefault((f"{fate.pod.namespace}/{fate.pod.workload}", fate.queued.reason), Counter())[
            fate.pod.node
        ] += 1
    yield _limited([[name, f"{own.total():,} {role}", f"to {join_some(own)}"] for (name, role), own in nodes.items()])
    table = [
        [row.kind, row.name, short_limit_name(row.resource), format_usage(row.before), format_usage(row.after)]
        for row in rows
    ]
    if any(row.before != row.after for row in rows):
        yield _limited([["", "", "", "BEFORE", "AFTER"], *table])


def _limited(rows: Sequence[Sequence[str]]) -> str:
    more = f"and {len(rows) - _LISTED:,} more; -o json has all\n" if rows[_LISTED:] else ""
    return align_columns(rows[:_LISTED]) + more if rows else ""


def _loss(domain: str, loss: FailureResult) -> Json:
    return {
        "domain": domain,
        "name": loss.name,
        "survives": loss.survives,
        "stranded": loss.stranded,
        "summary": loss.summary,
        "tight": loss.borderline,
    }
