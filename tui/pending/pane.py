"""Everything that waits, by workload and cause."""

from collections.abc import Container

from tui.pending.queries import no_diagnosis_notice, pending_workloads_of
from tui.pending.workload_page import PendingWorkloadPage, obstacle_cell
from tui.shell.cells import age_cell, name_column
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.keys import HelpTerm
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View
from ullage.model.wording import pluralize
from ullage.sources.kinds import EVENT, NODE, POD, REPLICA_SET
from ullage.triage.pending_workload import PendingWorkload
from widgets.columns import Column


class PendingPane(View):
    terms = (HelpTerm("▲2", "The fix has two cautions. Press enter to read them"),)

    inputs = (POD, NODE, EVENT, REPLICA_SET)

    def __init__(self, heading: str = "Pending", subjects: Container[str] | None = None) -> None:
        super().__init__(heading, ListPanel("Pending", self._listing))
        self._subjects = subjects

    def _listing(self, context: ViewContext, row_filter: RowFilter) -> Listing[PendingWorkload]:
        def kept(wait: PendingWorkload) -> bool:
            one = wait.explanation
            wanted = self._subjects is None or wait.subject in self._subjects
            return wanted and row_filter(
                f"{wait.subject} {wait.obstacle} {one.cause}", one.pod.labels if one.pod else {}
            )

        rows = list(filter(kept, pending_workloads_of(context)))
        columns: list[Column[PendingWorkload]] = [
            name_column("workload", lambda wait: wait.subject, rows, least=16),
            Column("kind", lambda wait: [(wait.kind, "dim")], 11, drop_priority=2, sort=lambda wait: wait.kind),
            Column("pods", lambda wait: [(f"{wait.count:,}", "")], 4, 5, right=True, sort=lambda wait: wait.count),
            Column(
                "for",
                lambda w: age_cell(context.now, w.since),
                3,
                4,
                right=True,
                sort=lambda w: w.since and context.now - w.since,
            ),
            Column(
                "state", lambda wait: obstacle_cell(wait.obstacle), 12, drop_priority=1, sort=lambda wait: wait.obstacle
            ),
            Column("why", lambda wait: [(wait.explanation.cause, "")], 36, 200),
        ]
        return Listing(
            columns,
            rows,
            lambda wait: wait.subject,
            no_diagnosis_notice(context) or context.empty_notice((POD,), "Nothing waits"),
            lambda wait: PendingWorkloadPage(wait.subject, wait.key),
            key=lambda wait: wait.key,
            detail=pluralize(sum(wait.count for wait in rows), "pod") if rows else "",
        )
