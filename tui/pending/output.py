"""One waiting workload in full, for a script and for a person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from tui.cli.report import Json, in_base_units
from ullage.errors import UllageError, log_exception
from ullage.framework.node_verdict import NodeVerdict
from ullage.model.limits import Shortfall
from ullage.model.wording import format_age, format_restarts, pluralize
from ullage.scheduling.preemption import PreemptionResult
from ullage.sources.source import Source
from ullage.triage.describe import explanation_lines
from ullage.triage.events import recent_events
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.search import Fix, Fixes
from ullage.triage.pending_workload import PendingWorkload
from widgets.text import align_columns, printable

_NODES_SHOWN = _EVENTS_SHOWN = 5


@dataclass(frozen=True)
class WorkloadWithFixes:
    workload: PendingWorkload
    fixes: Fixes | None = None


def pods_as_json(judge: Explainer, answers: Sequence[WorkloadWithFixes]) -> list[Json]:
    """A row for each pod. Replicas share their lists of nodes."""
    nodes, rows = cache(_nodes), []
    for answer in answers:
        wait, fixes = answer.workload, answer.fixes or Fixes()
        shared = {"workload": wait.subject, "fixes": list(map(fix_as_json, fixes.found)), "fix_notes": fixes.notes}
        for one in map(judge.explain_pod, wait.pods) if wait.pods else [wait.explanation]:
            rows.append({**_standing(one), **nodes(one.nodes), **shared})
    return rows


def _standing(explanation: Explanation) -> Json:
    refusal, pod = explanation.refusal, explanation.pod
    return {
        "pod": explanation.subject,
        "schedulable": explanation.schedulable,
        "state": explanation.obstacle,
        "cause": explanation.cause,
        "admission": {
            "verdict": explanation.admission,
            "message": refusal and refusal.message,
            "shortfalls": _shortfalls(refusal.shortfalls if refusal else ()),
        },
        "throttles": {check.throttle.key: check.verdict for check in explanation.checks},
        "throttle_shortfalls": {check.throttle.key: _shortfalls(check.shortfalls) for check in explanation.holding},
        "summary": explanation.summary,
        "reported": explanation.scheduler_message or None,
        "disputed": explanation.differs_from_scheduler,
        "node": explanation.node or None,
        "waiting": pod.waiting if pod else (),
        "replicas": explanation.replicas,
        "passing": explanation.passing,
        "crowded_out": explanation.crowded_out or None,
        "caveats": explanation.cautions,
        "not_evaluated": explanation.not_evaluated,
    }


def _nodes(verdict: NodeVerdict | None) -> Json:
    if verdict is None:
        return {"best": [], "preemption": None, "nodes": []}
    nodes, misses = verdict.result.node_table.nodes, verdict.ranking
    veto = [verdict.result.own_pre_filter_message] if verdict.result.own_pre_filter_message else []
    return {
        "best": [nodes[at].name for at in verdict.result.best if verdict.trusted],
        "preemption": verdict.preemption and _preemption(verdict.preemption),
        "nodes": [{"name": nodes[at].name, "reasons": veto + misses.reasons(at)} for at in misses.order],
    }


def _preemption(outcome: PreemptionResult) -> Json:
    choices = [
        {"node": one.node, "victims": [pod.key for pod in one.victims], "over_budget": one.over_budget}
        for one in outcome.choices
    ]
    return {
        "helps": not outcome.why_not,
        "why_not": outcome.why_not or None,
        "choices": choices,
        "under_way": [pod.key for pod in outcome.under_way],
    }


def fix_as_json(fix: Fix) -> Json:
    return {part: getattr(fix, part) for part in ("summary", "steps", "commands", "restarts", "cautions")}


def _shortfalls(shortfalls: Sequence[Shortfall]) -> Json:
    parts = ("wanted", "used", "limit", "short")
    return {entry.resource: {part: in_base_units(getattr(entry, part)) for part in parts} for entry in shortfalls}


def workload_as_text(answer: WorkloadWithFixes, source: Source, *, events: bool = True) -> str:
    wait, one, now = answer.workload, answer.workload.explanation, source.now()
    pods = (
        pluralize(wait.count, "pod")
        if one.passing is None
        else f"{one.passing:,} of {pluralize(wait.count, 'pod')} pass"
    )
    lasted = f", for {format_age(now - wait.since)}" if wait.since else ""
    parts = [
        printable(f"{wait.kind} {wait.subject}: {pods}{lasted}: {one.cause}") + "\n",
        align_columns([["", link.name, link.mark.value, link.text] for link in explanation_lines(one)]),
    ]
    if one.nodes and not one.nodes.result.feasible.any() and one.nodes.ranking.order:
        names, misses = one.nodes.result.node_table.nodes, one.nodes.ranking
        nearest = [["", names[at].name, "; ".join(misses.reasons(at))] for at in misses.order[:_NODES_SHOWN]]
        parts.append("Nearest nodes\n" + align_columns(nearest))
    if answer.fixes:
        parts.append("".join(f"{printable(line)}\n" for line in _fix_lines(answer.fixes)))
        parts.append(_events(wait, source) if events else "")
    return "\n".join(filter(None, parts))


def _fix_lines(fixes: Fixes) -> Iterator[str]:
    for place, fix in enumerate(fixes.found, start=1):
        yield from [""] * (place > 1)
        restarts = format_restarts(fix.restarts)
        yield f"Fix {place}: {fix.summary}. It restarts {restarts}."
        yield from (f"  ! {caution}" for caution in fix.cautions)
        yield from (f"  {line}" for line in fix.script.split("\n") if line)
    yield from fixes.notes


def _events(wait: PendingWorkload, source: Source) -> str:
    try:
        events, now = recent_events(wait, source.events)[:_EVENTS_SHOWN], source.now()
    except UllageError as error:
        log_exception("reading events", error)
        return printable(f"Events are not known: {error}") + "\n"
    rows = [["", format_age(now - (one.last_seen or now)), one.reporter, one.reason, one.message] for one in events]
    return "Events\n" + align_columns(rows) if rows else ""
