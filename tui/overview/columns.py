"""The columns of findings, for `ullage triage` and for the Overview's "Needs attention" panel."""

from collections.abc import Sequence
from datetime import datetime

from tui.data_column import DataColumn
from ullage.framework.finding import Finding, Severity
from ullage.model.record import Object
from ullage.model.wording import format_time_since
from ullage.triage.pending_workload import PendingWorkload
from widgets.columns import Column

FindingColumn = DataColumn[Finding]

_SEVERITY_SYMBOLS = {Severity.CRITICAL: ("✖", "bad"), Severity.WARNING: ("▲", "warn")}


def _kind_and_name(evidence: object) -> str:
    if isinstance(evidence, PendingWorkload):
        return f"{evidence.kind} {evidence.subject}"
    if not isinstance(evidence, Object):
        return str(evidence)
    # Records such as Node and Pod have no `kind` field, and are named after their kind.
    kind = getattr(evidence, "kind", type(evidence).__name__)
    return f"{kind} {evidence.key.lstrip('/')}"


SEVERITY = FindingColumn(
    "severity",
    lambda finding: finding.severity.name.lower(),
    cell=lambda finding: [_SEVERITY_SYMBOLS[finding.severity]],
    sort=lambda finding: finding.severity,
)
SUBJECT = FindingColumn("subject", lambda finding: finding.subject)
SUMMARY = FindingColumn("summary", lambda finding: finding.summary)
SINCE_AT_LEAST = FindingColumn("since_at_least", lambda finding: bool(finding.since) and finding.since_at_least)
EVIDENCE = FindingColumn("evidence", lambda finding: [_kind_and_name(evidence) for evidence in finding.evidence])


def _since(now: datetime) -> FindingColumn:
    """Return the column of when a finding began. Scripts get the time, and people see how long ago that was."""
    return FindingColumn(
        "since",
        lambda finding: finding.since.isoformat() if finding.since else None,
        title="for",
        text=lambda finding: format_time_since(now, finding.since, at_least=finding.since_at_least),
        sort=lambda finding: now - finding.since if finding.since else None,
    )


def table_and_csv_columns(now: datetime) -> list[FindingColumn]:
    return [SEVERITY, SUBJECT, _since(now), SUMMARY]


def json_columns(now: datetime) -> list[FindingColumn]:
    return [SEVERITY, SUBJECT, SUMMARY, _since(now), SINCE_AT_LEAST, EVIDENCE]


def pane_columns(now: datetime, rows: Sequence[Finding]) -> list[Column[Finding]]:
    return [
        SEVERITY.in_console(width=1),
        SUBJECT.names_in_console(rows, least=18),
        SUMMARY.in_console(width=40, max_width=200, sortable=False),
        _since(now).in_console(width=4, tone="dim", right=True),
    ]
