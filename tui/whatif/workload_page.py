"""The page that explains why a workload would stay pending after a what-if's changes."""

from tui.pending.workload_page import PendingWorkloadPage
from tui.shell.context import ViewContext
from tui.shell.filtering import RowFilter
from tui.shell.panels import Listing
from ullage.model.workload import Event
from ullage.triage.explainer import Explainer
from ullage.triage.pending_workload import PendingWorkload


class ForkedWorkloadPage(PendingWorkloadPage):
    """The Pending pane's page for a workload, but on the cluster as the changes would leave it. It has no events."""

    inputs = ()

    def __init__(self, workload: PendingWorkload, explainer: Explainer) -> None:
        super().__init__(workload.subject)
        self._forked_workload = workload
        self._forked_explainer = explainer
        why_panel, self._fixes_panel, *_ = self.panels
        why_panel.heading = "Why it would wait"
        self._fixes_panel.heading = "Fixes, for after the changes"
        self.add_class("forked")

    @property
    def shows_cluster_objects(self) -> bool:
        return True

    def selected_object(self) -> object:
        return self._forked_workload

    def is_available(self, action: str) -> bool:
        if action == "open" and self.active is not self._fixes_panel:
            return False  # A node's page would show the live node, not the forked one.
        return super().is_available(action)

    def _explainer(self, context: ViewContext) -> Explainer:
        return self._forked_explainer

    def _workload(self, context: ViewContext) -> PendingWorkload | None:
        return self._forked_workload

    def _events(self, context: ViewContext, row_filter: RowFilter) -> Listing[Event]:
        return Listing.empty()
