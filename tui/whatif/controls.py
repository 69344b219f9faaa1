"""The `w` key, which starts a what-if from the selected row of any view."""

from typing import cast

from tui.shell.controls import GlobalControls
from tui.shell.keys import KeyAction
from tui.shell.picker import PickerRequest
from tui.whatif.pane import WhatIfPane
from ullage.whatif.scenario import Change


class WhatIfControls(GlobalControls):
    """Offers the changes that suit the selected object, and adds the chosen one to the What-if pane."""

    keys = (
        KeyAction("try", ("w",), "what if", "Try a change to the selected row, on a copy of the cluster", footer=2),
    )

    def is_available(self, action: str) -> bool:
        return self.views.current.shows_cluster_objects

    def action_try(self) -> PickerRequest:
        from tui.whatif.offers import offer_changes  # It loads numpy, which would slow the console's start.

        return offer_changes(self.views.current.selected_object(), self.presenter.require_context(), self._try_change)

    async def _try_change(self, change: Change) -> None:
        entry = self.views.entry_for(WhatIfPane)
        cast(WhatIfPane, self.views.pane(entry)).add(change)
        await self.views.show_pane(entry)
