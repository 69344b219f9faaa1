"""Everything that waits, by workload and cause."""

from collections.abc import Container

from tui.cells import name_column, since
from tui.filtering import Keep
from tui.panels import Listing, ListPanel
from tui.scene import Scene
from tui.screens.wait import WaitPage, obstacle_cell
from tui.view import View
from ullage.model.snapshot import Input
from ullage.model.wording import count
from ullage.triage.wait import Wait
from widgets.columns import Column


class Pending(View):
    inputs = (Input.PODS, Input.NODES, Input.EVENTS, Input.REPLICA_SETS)

    def __init__(self, heading: str = "Pending", subjects: Container[str] | None = None) -> None:
        super().__init__(heading, ListPanel("Pending", self._listing))
        self._subjects = subjects

    def _listing(self, scene: Scene, keep: Keep) -> Listing[Wait]:
        def kept(wait: Wait) -> bool:
            one = wait.explanation
            wanted = self._subjects is None or wait.subject in self._subjects
            return wanted and keep(f"{wait.subject} {wait.obstacle} {one.cause}", one.pod.labels if one.pod else {})

        rows = list(filter(kept, scene.waits or ()))
        columns: list[Column[Wait]] = [
            name_column("workload", lambda wait: wait.subject, rows, least=16),
            Column("kind", lambda wait: [(wait.kind, "dim")], 11, optional=2, sort=lambda wait: wait.kind),
            Column("pods", lambda wait: [(f"{wait.count:,}", "")], 4, 5, right=True, sort=lambda wait: wait.count),
            Column(
                "for",
                lambda w: since(scene.now, w.since),
                3,
                4,
                right=True,
                sort=lambda w: w.since and scene.now - w.since,
            ),
            Column("state", lambda wait: obstacle_cell(wait.obstacle), 12, optional=1, sort=lambda wait: wait.obstacle),
            Column("why", lambda wait: [(wait.explanation.cause, "")], 36, 200),
        ]
        return Listing(
            columns,
            rows,
            lambda wait: wait.subject,
            scene.why_undiagnosed or scene.why_empty((Input.PODS,), "Nothing waits"),
            lambda wait: WaitPage(wait.subject, wait.key),
            key=lambda wait: wait.key,
            detail=count(sum(wait.count for wait in rows), "pod") if rows else "",
        )
