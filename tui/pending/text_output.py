"""One pending workload explained in full, as the text that `ullage why` and `ullage whatif` print."""

from datetime import datetime

from ullage.errors import UllageError, log_exception
from ullage.framework.node_verdict import NodeVerdict
from ullage.model.wording import format_age, format_restarts, join_some, pluralize
from ullage.sources.source import Source
from ullage.triage.describe import explanation_lines
from ullage.triage.events import recent_events
from ullage.triage.fixes.search import Fixes
from ullage.triage.pending_workload import PendingWorkload
from widgets.text import align_columns, printable

_NODES_SHOWN = 5
_EVENTS_SHOWN = 5


def join_sections(*sections: str) -> str:
    """Join the sections that are not empty, with a blank line between them. Each must end with a newline."""
    return "\n".join(section for section in sections if section)


def workload_as_text(workload: PendingWorkload, fixes: Fixes, now: datetime) -> str:
    """Return a headline, the result of each check, the nodes that come closest to fitting, and the fixes."""
    checks = [["", line.name, line.mark.value, line.text] for line in explanation_lines(workload.explanation)]
    return join_sections(
        _headline(workload, now),
        align_columns(checks),
        _nearest_nodes(workload.explanation.nodes),
        _fixes_as_text(fixes),
    )


def _headline(workload: PendingWorkload, now: datetime) -> str:
    explanation = workload.explanation
    pods = pluralize(workload.count, "pod")
    name = f"{workload.kind} {workload.subject}"
    if explanation.cannot_start:
        return printable(f"{name}: not all of its {pods} would start: {explanation.cannot_start}") + "\n"
    is_hypothetical = not (workload.pods or workload.failed_create or explanation.observation)
    if explanation.schedulable is None and is_hypothetical:
        return printable(f"{name}: can't tell if its {pods} would run. Not evaluated: {explanation.cause}") + "\n"
    if explanation.passing is not None:
        verb = "passes" if workload.count == 1 else "pass"
        pods = f"{explanation.passing:,} of {pods} {verb}"
    elif workload.kind == "Pod" and workload.pods and workload.pods[0].controller:
        # A pod such as a Spark driver owns other pods, and is not itself the one that waits.
        pods += f" that it owns ({join_some((pod.name for pod in workload.pods), 2)})"
    if workload.since:
        pods += f", for {format_age(now - workload.since)}"
    return printable(f"{name}: {pods}: {explanation.cause}") + "\n"


def _nearest_nodes(verdict: NodeVerdict | None) -> str:
    """Return the nodes on which the pod comes closest to fitting, or nothing if it fits on one."""
    if verdict is None or verdict.result.feasible.any() or not verdict.ranking.order:
        return ""
    nodes = verdict.result.node_table.nodes
    nearest = verdict.ranking.order[:_NODES_SHOWN]
    rows = [["", nodes[index].name, "; ".join(verdict.ranking.reasons(index))] for index in nearest]
    return "Nearest nodes\n" + align_columns(rows)


def _fixes_as_text(fixes: Fixes) -> str:
    lines: list[str] = []
    for number, fix in enumerate(fixes.found, start=1):
        if lines:
            lines.append("")
        heading = f"Fix {number}" if fix.is_proved else f"Fix {number} (can't tell if it is enough)"
        lines.append(f"{heading}: {fix.summary}. It restarts {format_restarts(fix.restarts)}.")
        lines += [f"  ! {caution}" for caution in fix.cautions]
        lines += [f"  {command}" for command in fix.script.split("\n") if command]
    lines += fixes.notes
    return "".join(f"{printable(line)}\n" for line in lines)


def events_as_text(workload: PendingWorkload, source: Source) -> str:
    """Return the workload's latest events, or the reason why they can't be read."""
    try:
        events = recent_events(workload, source.events)[:_EVENTS_SHOWN]
    except UllageError as error:
        log_exception(f"reading the events of {workload.subject}", error)
        return printable(f"Events are not known: {error}") + "\n"
    now = source.now()
    rows = [
        ["", format_age(now - (event.last_seen or now)), event.reporter, event.reason, event.message]
        for event in events
    ]
    return "Events\n" + align_columns(rows) if rows else ""
