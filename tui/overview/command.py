import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from cyclopts import Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions
from tui.cli.report import CommandReport, any_readable, not_evaluated, raise_if_failed
from tui.cli.runner import run_report
from ullage.model.incomplete import why_no_usage
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.record import Object
from ullage.model.wording import format_time_since
from ullage.registry import first_kinds
from ullage.sources.kinds import EVENT, POD, REPLICA_SET
from ullage.sources.source import Source
from ullage.throttle.cfs import cpu_throttling
from ullage.triage.explainer import Explainer
from ullage.triage.findings import findings
from ullage.triage.pending import pending_workloads
from ullage.triage.pending_workload import PendingWorkload
from widgets.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$]|:(?=//)")


def triage(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: Annotated[
        Literal["table", "json", "yaml", "csv", "markdown"],
        Parameter(name=["--output", "-o"], help="The output format. Use markdown to paste into a ticket."),
    ] = "table",
) -> int:
    """List what needs attention in the cluster, worst first."""
    return run_report(options, output, lambda source: triage_report(source, options.namespace))


def triage_report(source: Source, namespace: str | None) -> CommandReport:
    snapshot, now = source.load(), source.now()
    raise_if_failed(snapshot, [POD])
    cpu = cpu_throttling(snapshot, namespace)
    waiting = pending_workloads(Explainer(snapshot, now, source.assumptions), namespace)
    found = findings(snapshot, now, waiting, namespace, {cpu_throttling: cpu})
    missing = not_evaluated(snapshot, (*first_kinds(), EVENT, REPLICA_SET, *METRICS_INPUTS))
    missing += [f"CPU throttling: {why_no_usage(snapshot) or 'it needs Prometheus'}"] * (cpu is None)
    rows = [
        {
            "severity": one.severity.name.lower(),
            "subject": one.subject,
            "summary": one.summary,
            "since": one.since and one.since.isoformat(),
            "since_at_least": bool(one.since) and one.since_at_least,
            "evidence": [_name(item) for item in one.evidence],
        }
        for one in found
    ]
    table = [["SEVERITY", "SUBJECT", "FOR", "SUMMARY"]]
    table += [
        [f.severity.name.lower(), f.subject, format_time_since(now, f.since, at_least=f.since_at_least), f.summary]
        for f in found
    ]
    calm = "nothing needs attention" if snapshot.sync_status(POD).has_data else "can't tell what needs attention"
    header = ["severity", "subject", "since", "summary"]
    return CommandReport(
        {"findings": rows, "not_evaluated": missing},
        table,
        [header, *([row[key] for key in header] for row in rows)],
        [*(f"not evaluated: {text}" for text in missing), *[calm] * (not found)],
        decided=any_readable(snapshot, [POD]),
        text_by_format={"markdown": "\n".join(_markdown(source, table, missing, calm)) + "\n"},
    )


def _name(evidence: object) -> str:
    if isinstance(evidence, PendingWorkload):
        return f"{evidence.kind} {evidence.subject}"
    if not isinstance(evidence, Object):
        return str(evidence)
    return f"{getattr(evidence, 'kind', type(evidence).__name__)} {evidence.key.lstrip('/')}"


def _markdown(source: Source, table: Sequence[Sequence[str]], missing: Sequence[str], calm: str) -> Iterator[str]:
    yield f"## Triage of {_text(source.name)}, {source.now():%Y-%m-%d %H:%M %Z}\n"
    rows = [map(str.title, table[0]), ["---"] * len(table[0]), *(map(_text, row) for row in table[1:])]
    yield from (f"| {' | '.join(row)} |" for row in rows) if table[1:] else [f"{calm.capitalize()}."]
    if missing:
        yield "\nNot evaluated:\n"
        yield from (f"- {_text(text)}" for text in missing)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
