"""The bordered parts of a view. Each works out its content off the UI thread, then shows it on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple

from rich.text import Text

from tui.shell.filtering import RowFilter, parse_filter
from widgets.canvas import Canvas, Drawing
from widgets.columns import Column, Row
from widgets.table import Table, TableContent
from widgets.text import Line, printable

if TYPE_CHECKING:
    from tui.shell.session import ViewContext
    from tui.shell.view import View

ApplyUpdate = Callable[[], None]
_BORDERS = 2


class ClipboardText(NamedTuple):
    """What the copy key takes."""

    text: str
    description: str


@dataclass(frozen=True)
class Listing(Generic[Row]):
    columns: Sequence[Column[Row]]
    rows: Sequence[Row]
    """In the order that holds until the user picks another."""
    name: Callable[[Row], str]
    notice: tuple[str, str] = ("", "")
    open_row: Callable[[Row], View | None] | None = None
    key: Callable[[Row], str] | None = None
    """Where names are not unique."""
    total: Row | None = None
    legend: Line | None = None
    detail: str = ""
    """Added to the title."""
    copy_row: Callable[[Row], ClipboardText] | None = None
    """Where that is more than the row's name."""


class Panel(Canvas):
    always_prepared = True
    """Even while hidden, since a key or its own content may bring it back."""

    def __init__(self, title: str, id: str | None = None, *, fit_content: bool = False) -> None:
        """A snug panel is as high as its content, up to a limit; the others share what is left."""
        super().__init__(id=id, classes="panel snug" if fit_content else "panel")
        self.heading = title
        self._captions: tuple[str, Line] | None = None

    def on_mount(self) -> None:
        self.set_caption()

    def prepare(self, scene: ViewContext, filter_text: str) -> ApplyUpdate:
        """By default a panel is painted by its view."""
        return lambda: None

    def wants_height(self, lines: int) -> None:
        if self.has_class("snug"):
            self.styles.height = lines + _BORDERS

    def set_caption(self, detail: str = "", legend: Line | None = None) -> None:
        if self._captions != (detail, legend or []):
            self._captions = detail, legend or []
            self.border_title = self._text([(self.heading, ""), (f" {detail}" if detail else "", "dim light")])
            self.border_subtitle = self._text(legend) if legend else ""

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._captions = None

    def _text(self, line: Line) -> Text:
        return Text.assemble(*((printable(text), self.tone_style(tones)) for text, tones in line))


class TextPanel(Panel):
    def __init__(
        self, title: str, content: Callable[[ViewContext], Drawing], id: str | None = None, *, fit_content: bool = False
    ) -> None:
        super().__init__(title, id, fit_content=fit_content)
        self._content = content

    def draw(self, width: int, height: int) -> list[Line]:
        lines = super().draw(width, height)
        self.wants_height(max(1, len(lines)))
        return (
            lines
            if len(lines) <= height
            else [*lines[: height - 1], [(f" … {len(lines) - height + 1} more lines: ", "dim"), ("e", "key")]]
        )

    def prepare(self, scene: ViewContext, filter_text: str) -> ApplyUpdate:
        drawing = self._content(scene)
        return lambda: self.paint(drawing)


class ListPanel(Table[Row], Panel):
    def __init__(
        self,
        title: str,
        listing: Callable[[ViewContext, RowFilter], Listing[Row]],
        id: str | None = None,
        *,
        header: bool = True,
        fit_content: bool = False,
        collapses: bool = False,
    ) -> None:
        """One that `collapses` takes no room while it has no rows."""
        super().__init__(title, id, fit_content=fit_content)
        self.collapses = self.always_prepared = collapses
        self.set_class(collapses, "collapses")
        self.active = False
        self.header = header
        self.listing: Listing[Row] = Listing((), (), str)
        self.sheet = TableContent(notice=("Loading…", "dim"))
        self.sorted_by = ""
        self.descending = False
        self._list = listing

    def activate(self, active: bool) -> None:
        self.active = active
        self.set_class(active, "active")
        self.redraw()

    def sort_by(self, column: str, *, descending: bool) -> None:
        self.sorted_by, self.descending = column, descending
        self.reset_cursor()

    def prepare(self, scene: ViewContext, filter_text: str) -> ApplyUpdate:
        try:
            keep = parse_filter(filter_text)
        except ValueError as error:
            complaint = TableContent[Row](notice=(f"Filter: {error}", "warn"))
            return lambda: self.show(complaint)
        listing = self._list(scene, keep)
        rows, notice = self._sorted(listing), listing.notice
        if filter_text and not rows and self._list(scene, parse_filter("")).rows:
            notice = "Nothing matches the filter.", "dim"
        keys = list(map(listing.key or listing.name, rows))
        columns = _without(listing.columns, scene.columns(self.heading).hide)
        sheet = TableContent(columns, rows, keys, listing.total, notice, self.sorted_by, self.descending)

        def update() -> None:
            self.listing = listing
            self.show(sheet)
            self.wants_height(
                self.full_height if rows else 1 if self.collapses and len(notice[0]) < self.size.width else 2
            )
            if self.collapses:
                self.display = bool(rows or filter_text or notice[0])
            self.set_caption(listing.detail, listing.legend if rows else None)

        return update

    def _sorted(self, listing: Listing[Row]) -> Sequence[Row]:
        """Ties keep their order, so that rows hold still. Unknown values come last, whichever way."""
        key = next((column.sort for column in listing.columns if column.sort and column.name == self.sorted_by), None)
        if key is None:
            return listing.rows[::-1] if self.descending and not self.sorted_by else listing.rows
        known = sorted((row for row in listing.rows if key(row) is not None), key=key, reverse=self.descending)
        return known + [row for row in listing.rows if key(row) is None]


def _without(columns: Sequence[Column[Row]], hidden: Sequence[str]) -> Sequence[Column[Row]]:
    """A column goes by its title, its group, or both."""
    names = {name.lower() for name in hidden if name}
    kept = [one for one in columns if names.isdisjoint(map(str.lower, (one.name, one.title, one.group)))]
    return kept if names and kept else columns
