"""Which view is on screen: one of the panes, or the last of the pages opened from it."""

from collections.abc import Callable

from textual.widget import Widget

from tui.screens import open_view
from tui.shell.keys import PANES
from tui.shell.panels import Listing, ListPanel
from tui.shell.view import View


class ViewStack(Widget):
    def __init__(self, changing: Callable[[], None], changed: Callable[[], None]) -> None:
        self._first_frame = View("", ListPanel("Overview", lambda *_: Listing((), (), str)))
        super().__init__(self._first_frame, id="views")
        self.pane = PANES[0].name
        self.pages: list[View] = []
        self._panes: dict[str, View] = {}
        self._changing, self._changed = changing, changed

    @property
    def current(self) -> View:
        return self.pages[-1] if self.pages else self._panes.get(self.pane, self._first_frame)

    def pane_named(self, name: str) -> View:
        if name not in self._panes:
            self._panes[name] = open_view(name)
        return self._panes[name]

    async def prepare_panes(self) -> None:
        """Mounting one takes longer than a key may."""
        if self.current is self._first_frame:
            await self.show_pane(self.pane)
        for pane in PANES:
            if pane.name not in self._panes:
                self._panes[pane.name] = view = open_view(pane.name)
                view.display = False
                await self.mount(view)

    async def show_pane(self, name: str) -> None:
        leaving, pages = self.current, self.pages
        self.pane, self.pages = name, []
        self.pane_named(name)
        await self._replace(leaving, *pages)

    async def push(self, page: View | None) -> None:
        if page:
            leaving = self.current
            self.pages.append(page)
            await self._replace(leaving)

    async def pop(self) -> None:
        page = self.pages.pop()
        await self._replace(page, page)

    async def start_over(self) -> None:
        closed, self.pages = [*self._panes.values(), *self.pages], []
        self._panes = {self.pane: open_view(self.pane)}
        await self._replace(closed[0], *closed)

    async def _replace(self, leaving: View, *closed: View) -> None:
        self._changing()
        with self.app.batch_update():
            leaving.display = False
            self.current.display = True
            if not self.current.is_attached:
                await self.mount(self.current)
            if closed:
                await self.remove_children(closed)
        self._changed()
