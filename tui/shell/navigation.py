"""Moving between panes, and opening and closing pages."""

from collections.abc import Callable, Sequence

from textual.widget import Widget

from tui.shell.pane_entry import PaneEntry, import_class
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View


class ViewStack(Widget):
    """Holds every pane and the pages opened from the current one. Only the last page, or else the pane, is visible."""

    def __init__(
        self, entries: Sequence[PaneEntry], before_change: Callable[[], None], after_change: Callable[[], None]
    ) -> None:
        # An empty panel stands in for the first pane, so that the first frame does not wait for its imports.
        self._placeholder = View("", ListPanel(entries[0].label, lambda *_: Listing.empty()))
        super().__init__(self._placeholder, id="views")
        self.entries = entries
        self.current_entry = entries[0]
        self.pages: list[View] = []
        self._panes: dict[PaneEntry, View] = {}
        self._before_change = before_change
        self._after_change = after_change

    @property
    def current(self) -> View:
        """The view that is visible."""
        if self.pages:
            return self.pages[-1]
        return self._panes.get(self.current_entry, self._placeholder)

    def pane(self, entry: PaneEntry) -> View:
        """Return the entry's pane. It is imported and created on first use."""
        if entry not in self._panes:
            self._panes[entry] = import_class(entry.view)()
        return self._panes[entry]

    def entry_for(self, pane_type: type[View]) -> PaneEntry:
        """Return the entry that registers this class of pane."""
        return next(entry for entry in self.entries if import_class(entry.view) is pane_type)

    async def mount_panes(self) -> None:
        """Show the current pane, and mount the others hidden. Mounting a pane on its key press would be too slow."""
        if self.current is self._placeholder:
            await self.show_pane(self.current_entry)
        for entry in self.entries:
            if entry not in self._panes and self.is_attached:  # It is detached once the user has quit.
                pane = self.pane(entry)
                pane.display = False
                await self.mount(pane)

    async def show_pane(self, entry: PaneEntry) -> None:
        """Close all pages and show this pane."""
        previous = self.current
        closed_pages = self.pages
        self.current_entry = entry
        self.pages = []
        self.pane(entry)
        await self._show_current(previous, closed_pages)

    async def push(self, page: View) -> None:
        previous = self.current
        self.pages.append(page)
        await self._show_current(previous)

    async def pop(self) -> None:
        page = self.pages.pop()
        await self._show_current(page, [page])

    async def reset(self) -> None:
        """Close every page and pane, with all that they hold, and create the current pane again."""
        previous = self.current
        closed = [*self._panes.values(), *self.pages]
        self.pages = []
        self._panes = {}
        self.pane(self.current_entry)
        await self._show_current(previous, closed)

    async def _show_current(self, previous: View, closed: Sequence[View] = ()) -> None:
        if not self.is_attached:  # The user has quit.
            return
        self._before_change()
        with self.app.batch_update():
            previous.display = False
            self.current.display = True
            if not self.current.is_attached:
                await self.mount(self.current)
            if closed:
                await self.remove_children(closed)
        self._after_change()
