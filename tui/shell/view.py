from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from tui.shell.panels import ApplyUpdate, ClipboardText, Listing, ListPanel, Panel, TextPanel
from tui.shell.picker import PickerChoice, PickerRequest
from widgets.text import printable

if TYPE_CHECKING:
    from tui.shell.session import ViewContext


class View(Widget):
    """A pane, or a page opened from one: panels, of which one list has the cursor."""

    inputs: ClassVar[tuple[str, ...]] = ()
    """What it is drawn from; trouble with these is shown above it."""

    def __init__(self, heading: str, *panels: Panel) -> None:
        super().__init__()
        self.heading = heading
        self.filter_text = ""
        self.panels = panels
        self.lists: list[ListPanel[Any]] = [panel for panel in panels if isinstance(panel, ListPanel)]
        self.active = self.lists[0] if self.lists else ListPanel("", lambda *_: Listing((), (), str))

    def compose(self) -> ComposeResult:
        yield from self.panels

    def on_mount(self) -> None:
        self.active.activate(True)

    def on_click(self, event: events.Click) -> None:
        if isinstance(event.widget, ListPanel):
            self._activate(event.widget)

    def on_resize(self) -> None:
        self._leave_hidden_panel()

    def _leave_hidden_panel(self) -> None:
        if not self.active.display:
            self.action_next_panel()

    def prepare(self, scene: ViewContext) -> ApplyUpdate:
        updates = [
            panel.prepare(scene, self.filter_text) for panel in self.panels if panel.always_prepared or panel.display
        ]

        def update() -> None:
            for show in updates:
                show()
            self._leave_hidden_panel()

        return update

    def is_available(self, action: str) -> bool:
        """False for an action that it has but that would do nothing now."""
        if action in ("next_panel", "previous_panel"):
            return len(self.lists) > 1
        if action in ("filter", "sort", "reverse", "copy_table"):
            return bool(self.lists)
        if action == "try":
            return bool(self.inputs)
        if action == "expand":
            return any(isinstance(panel, TextPanel) for panel in self.panels)
        return action != "open" or self.active.listing.open_row is not None

    def clipboard_text(self) -> ClipboardText | None:
        row, listing = self.active.selected, self.active.listing
        if row is None:
            return None
        return (
            listing.copy_row(row)
            if listing.copy_row
            else ClipboardText(printable(listing.name(row)), listing.name(row))
        )

    def selected_object(self) -> object:
        """What a what-if would be about."""
        return self.active.selected

    @property
    def is_typing(self) -> bool:
        """While it is, every key goes to `type_key`."""
        return False

    def type_key(self, event: events.Key) -> None:
        pass

    def after_key(self) -> None:
        """For what follows the cursor."""

    def set_filter(self, text: str) -> None:
        self.filter_text = text
        for panel in self.lists:
            panel.reset_cursor()

    def action_next_panel(self, step: int = 1) -> None:
        at = self.lists.index(self.active)
        others = [self.lists[(at + step * n) % len(self.lists)] for n in range(1, len(self.lists) + 1)]
        self._activate(next((panel for panel in others if panel.display), self.active))

    def action_previous_panel(self) -> None:
        self.action_next_panel(-1)

    def action_sort(self) -> PickerRequest:
        panel = self.active

        def sorter(name: str, *, descending: bool) -> Callable[[], None]:
            return lambda: panel.sort_by(name, descending=descending)

        columns: Sequence[PickerChoice] = [
            PickerChoice(
                column.name, "largest first" if column.right else "", sorter(column.name, descending=column.right)
            )
            for column in panel.listing.columns
            if column.sort
        ]
        return PickerRequest(
            "Sort by", [*columns, PickerChoice("default", "the usual order", sorter("", descending=False))]
        )

    def action_expand(self) -> View | None:
        self.toggle_class("expanded")
        return None

    def action_reverse(self) -> None:
        self.active.sort_by(self.active.sorted_by, descending=not self.active.descending)

    def _activate(self, panel: ListPanel[Any]) -> None:
        self.active.activate(False)
        self.active = panel
        panel.activate(True)
