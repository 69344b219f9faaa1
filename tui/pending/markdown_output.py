"""The Markdown that `ullage why` prints for a pull request."""

from collections import defaultdict
from collections.abc import Sequence

from tui.cli import markdown
from tui.cli.report import CommandReport
from tui.pending.columns import cause_text
from tui.pending.text_output import join_sections
from ullage.model.wording import join_some
from ullage.triage.pending_workload import PendingWorkload

_RESULTS = ("no", "can't tell", "yes")


def workloads_as_markdown(
    report: CommandReport, verdict: str, workloads: Sequence[PendingWorkload], notes: Sequence[str]
) -> str:
    """Return the verdict, a row for each workload with the stopped ones first, and what limits the answer."""
    fits = True if report.decided else None
    if report.answer_is_no:
        fits = False
    in_order = sorted(workloads, key=lambda workload: _RESULTS.index(_result(workload)))
    rows = [
        [f"{workload.kind} {workload.subject}", f"{workload.count:,}", _result(workload), cause_text(workload)]
        for workload in in_order
    ]
    return join_sections(
        markdown.verdict_heading(fits, verdict),
        markdown.table(["Object", "Pods", "Fits", "Why"], rows),
        markdown.bullet_list("Not evaluated", report.document["not_evaluated"]),
        markdown.bullet_list("Notes", [*_cautions(in_order), *notes]),
    )


def _cautions(workloads: Sequence[PendingWorkload]) -> list[str]:
    """Return each caution once, after the names of the workloads that have it."""
    subjects: dict[str, list[str]] = defaultdict(list)
    for workload in workloads:
        for text in workload.explanation.cautions:
            subjects[text].append(workload.subject)
    return [f"{join_some(names)}: {text}" for text, names in subjects.items()]


def _result(workload: PendingWorkload) -> str:
    explanation = workload.explanation
    if explanation.will_not_run:
        return "no"
    return "yes" if explanation.schedulable else "can't tell"
