"""A table that costs the same with ten rows or a hundred thousand: it draws only those in view."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from textual import events

from widgets.canvas import Canvas
from widgets.columns import Column, PlacedColumn, Row, header_lines, lay_out, row_line
from widgets.text import Line, align_columns, plain_text, with_tone, wrapped

_MARGIN = 2
"""The cursor's mark on the left, and the scroll mark on the right."""
_WHEEL_ROWS = 3
_AMPLE = 200


@dataclass(frozen=True)
class TableContent(Generic[Row]):
    """What a table shows, already filtered and sorted."""

    columns: Sequence[Column[Row]] = ()
    """Where these and a row are the very same objects as before, that row is not drawn again."""
    rows: Sequence[Row] = ()
    keys: Sequence[str] = ()
    """One for each row, by which the cursor follows it."""
    total: Row | None = None
    notice: tuple[str, str] = ("", "")
    """Why there are no rows, and its tone."""
    sorted_by: str = ""
    descending: bool = False
    positions: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", {key: at for at, key in enumerate(self.keys)})

    def as_text(self) -> str:
        """Every row and every column that is not a picture, whatever fits on the screen."""
        rows = [*self.rows, *([] if self.total is None else [self.total])]
        columns = [column for column in self.columns if not column.graphic]
        cells = ([column.cell(row) for column in columns] for row in rows)
        body = [[plain_text(cell(_AMPLE) if callable(cell) else cell).strip() for cell in row] for row in cells]
        return align_columns([[column.name for column in columns], *body])


class Table(Canvas, Generic[Row]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.sheet: TableContent[Row] = TableContent()
        self.cursor = 0
        self.active = True
        self.header = True
        self._top = 0
        self._first_row_y = 0
        self._page = 1
        self._moved = False
        self._layout: tuple[int, list[PlacedColumn[Row]]] | None = None
        self._drawn: dict[int, tuple[Row, Line]] = {}

    @property
    def selected(self) -> Row | None:
        return self.sheet.rows[self.cursor] if self.sheet.rows else None

    @property
    def full_height(self) -> int:
        sheet = self.sheet
        return len(sheet.rows) + (sheet.total is not None) + self.header * (1 + any(c.group for c in sheet.columns))

    def show(self, sheet: TableContent[Row]) -> None:
        """Until the cursor is moved it stays on the first row, so that a ranking keeps showing its top."""
        at = self.cursor
        if self._moved and self.sheet.rows:
            at = sheet.positions.get(self.sheet.keys[at], at)
        if sheet.columns is not self.sheet.columns:
            self._layout = None
        self.sheet = sheet
        self._top += at - self.cursor
        self.cursor = max(0, min(at, len(sheet.rows) - 1))
        self.redraw()

    def move_to(self, row: int) -> None:
        self.cursor, self._moved = max(0, min(row, len(self.sheet.rows) - 1)), True
        self.redraw()

    def reset_cursor(self) -> None:
        self.cursor, self._moved = 0, False

    def action_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_page_down(self) -> None:
        self.move_to(self.cursor + self._page)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self._page)

    def action_first(self) -> None:
        self.reset_cursor()
        self.redraw()

    def action_last(self) -> None:
        self.move_to(len(self.sheet.rows))

    def on_mouse_scroll_down(self) -> None:
        self.move_to(self.cursor + _WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.move_to(self.cursor - _WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y >= self._first_row_y:
            self.move_to(self._top + offset.y - self._first_row_y)

    def draw(self, width: int, height: int) -> list[Line]:
        sheet, inner = self.sheet, width - _MARGIN
        if not sheet.rows:
            return [[(" ", ""), *line] for line in wrapped(*sheet.notice, inner)]
        if self._layout is None or self._layout[0] != inner:
            self._layout, self._drawn = (inner, lay_out(sheet.columns, inner)), {}
        layout = self._layout[1]
        head = header_lines(layout, sheet.sorted_by, descending=sheet.descending) if self.header else []
        foot = [] if sheet.total is None else [with_tone(row_line(layout, sheet.total, inner), "total")]
        if height <= len(head) + len(foot):
            head = foot = []
        self._first_row_y, self._page = len(head), height - len(head) - len(foot)
        lowest = max(0, len(sheet.rows) - self._page)
        self._top = max(0, self.cursor - self._page + 1, min(self._top, self.cursor, lowest))
        in_view = range(self._top, min(len(sheet.rows), self._top + self._page))
        known, self._drawn, body = self._drawn, {}, []
        for at in in_view:
            row = sheet.rows[at]
            # Keeping the row beside its line keeps its id from being used again.
            self._drawn[id(row)] = _, line = known.get(id(row)) or (row, row_line(layout, row, inner))
            body.append(self._marked(at, line))
        return [*map(_indented, head), *body, *map(_indented, foot)]

    def _marked(self, at: int, line: Line) -> Line:
        rows = len(self.sheet.rows)
        thumb = self._top + self.cursor * self._page // rows if rows > self._page else None
        here = at == self.cursor and self.active
        line = [("▌" if here else " ", "accent"), *line, ("▐" if at == thumb else " ", "faint")]
        return with_tone(line, "cursor") if here else line


def _indented(line: Line) -> Line:
    return [(" ", ""), *line]
