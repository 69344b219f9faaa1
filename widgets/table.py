"""A table with a cursor. It draws only the visible rows, so a hundred thousand rows cost no more than ten."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from textual import events

from widgets.canvas import Canvas
from widgets.columns import Column, PlacedColumn, Row, header_lines, lay_out, row_line
from widgets.text import Line, Span, align_columns, plain_text, with_tone, wrapped

_MARGINS = 2
"""One cell on the left for the cursor, and one on the right for the scroll position."""
_ROWS_PER_WHEEL_STEP = 3
_CELL_WIDTH_IN_TEXT = 200
"""The width given to a stretching cell when the table is copied as text."""


@dataclass(frozen=True)
class TableContent(Generic[Row]):
    """What a table shows, already filtered and sorted."""

    columns: Sequence[Column[Row]] = ()
    """If this and a row are the very same objects as last time, that row is not drawn again."""
    rows: Sequence[Row] = ()
    keys: Sequence[str] = ()
    """A unique key for each row. When the rows change, the cursor stays on the row with the same key."""
    total: Row | None = None
    """A row that stays at the bottom."""
    notice: Span = ("", "")
    """The text and tone to show when there are no rows."""
    sorted_by: str = ""
    descending: bool = False
    positions: dict[str, int] = field(init=False)
    """The index of each key. It is built here, so that the UI thread does not have to."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", {key: index for index, key in enumerate(self.keys)})

    def as_text(self) -> str:
        """Return all rows and columns as plain text, even those that are off screen. Graphics are left out."""
        rows = list(self.rows)
        if self.total is not None:
            rows.append(self.total)
        columns = [column for column in self.columns if not column.graphic]
        body = [[_cell_text(column, row) for column in columns] for row in rows]
        return align_columns([[column.name for column in columns], *body])


class Table(Canvas, Generic[Row]):
    """A widget that shows a `TableContent`, and scrolls to keep the cursor in view."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.content: TableContent[Row] = TableContent()
        self.cursor = 0
        self.active = True
        """Whether the cursor is drawn."""
        self.header = True
        """Whether the columns' titles are drawn."""
        self._first_visible_row = 0
        self._header_height = 0
        self._rows_per_page = 1
        self._cursor_was_moved = False
        self._layout: list[PlacedColumn[Row]] = []
        self._layout_width: int | None = None
        self._drawn_rows: dict[int, tuple[Row, Line]] = {}
        """The visible rows and their lines, by the row's `id`. Holding the row keeps its `id` from being reused."""

    @property
    def selected(self) -> Row | None:
        """The row under the cursor."""
        return self.content.rows[self.cursor] if self.content.rows else None

    @property
    def full_height(self) -> int:
        """The number of lines needed to show every row."""
        height = len(self.content.rows)
        if self.content.total is not None:
            height += 1
        if self.header:
            height += 2 if any(column.group for column in self.content.columns) else 1
        return height

    def show(self, content: TableContent[Row]) -> None:
        """Replace the content. The cursor stays at the top until it is moved, and then follows its row."""
        cursor = self.cursor
        if self._cursor_was_moved and self.content.rows:
            cursor = content.positions.get(self.content.keys[cursor], cursor)
        if content.columns is not self.content.columns:
            self._layout_width = None
        self.content = content
        self._first_visible_row += cursor - self.cursor
        self.cursor = max(0, min(cursor, len(content.rows) - 1))
        self.redraw()

    def move_to(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.content.rows) - 1))
        self._cursor_was_moved = True
        self.redraw()

    def reset_cursor(self) -> None:
        """Put the cursor on the first row, and keep it there when the rows change."""
        self.cursor = 0
        self._cursor_was_moved = False

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_page_down(self) -> None:
        self.move_to(self.cursor + self._rows_per_page)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self._rows_per_page)

    def action_first(self) -> None:
        self.reset_cursor()
        self.redraw()

    def action_last(self) -> None:
        self.move_to(len(self.content.rows))

    def on_mouse_scroll_down(self) -> None:
        self.move_to(self.cursor + _ROWS_PER_WHEEL_STEP)

    def on_mouse_scroll_up(self) -> None:
        self.move_to(self.cursor - _ROWS_PER_WHEEL_STEP)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y >= self._header_height:
            self.move_to(self._first_visible_row + offset.y - self._header_height)

    def draw(self, width: int, height: int) -> list[Line]:
        content = self.content
        row_width = width - _MARGINS
        if not content.rows:
            return [_indented(line) for line in wrapped(*content.notice, row_width)]
        if self._layout_width != row_width:
            self._layout = lay_out(content.columns, row_width)
            self._layout_width = row_width
            self._drawn_rows = {}
        header = header_lines(self._layout, content.sorted_by, descending=content.descending) if self.header else []
        total = [] if content.total is None else [with_tone(row_line(self._layout, content.total, row_width), "total")]
        if height <= len(header) + len(total):
            header = []
            total = []
        self._header_height = len(header)
        self._rows_per_page = height - len(header) - len(total)
        self._scroll_to_cursor()
        return [*map(_indented, header), *self._draw_visible_rows(row_width), *map(_indented, total)]

    def _scroll_to_cursor(self) -> None:
        """Scroll as little as possible to show the cursor, and leave no blank lines below the last row."""
        last_page_start = len(self.content.rows) - self._rows_per_page
        first = min(self._first_visible_row, self.cursor, last_page_start)
        self._first_visible_row = max(0, first, self.cursor - self._rows_per_page + 1)

    def _draw_visible_rows(self, width: int) -> list[Line]:
        first = self._first_visible_row
        previously_drawn = self._drawn_rows
        self._drawn_rows = {}
        lines = []
        for index, row in enumerate(self.content.rows[first : first + self._rows_per_page], start=first):
            _, line = previously_drawn.get(id(row)) or (row, row_line(self._layout, row, width))
            self._drawn_rows[id(row)] = (row, line)
            lines.append(self._with_margins(index, line))
        return lines

    def _with_margins(self, index: int, line: Line) -> Line:
        """Return a row's line between the cursor's mark and the scroll position's mark."""
        row_count = len(self.content.rows)
        scroll_mark_row = self._first_visible_row + self.cursor * self._rows_per_page // row_count
        has_scroll_mark = row_count > self._rows_per_page and index == scroll_mark_row
        has_cursor = self.active and index == self.cursor
        line = [("▌" if has_cursor else " ", "accent"), *line, ("▐" if has_scroll_mark else " ", "faint")]
        return with_tone(line, "cursor") if has_cursor else line


def _cell_text(column: Column[Row], row: Row) -> str:
    cell = column.cell(row)
    return plain_text(cell(_CELL_WIDTH_IN_TEXT) if callable(cell) else cell).strip()


def _indented(line: Line) -> Line:
    return [(" ", ""), *line]
