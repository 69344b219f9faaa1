"""One declaration of a column, for the console's table and for a command's table, CSV and JSON.

A feature declares its columns in its `columns.py`, and lists there which of them each output shows, in which order.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from tui.shell.cells import name_column
from widgets.columns import Cell, Column, Row
from widgets.text import Cut


@dataclass(frozen=True)
class DataColumn(Generic[Row]):
    """One fact about each row of a table: what it is called, and how to get it for a script and for a person."""

    key: str
    """The JSON key and the CSV header. Scripts rely on it."""
    value: Callable[[Row], Any]
    """Returns the value for JSON and CSV. None means unknown."""
    title: str | None = None
    """The title that people see, if it is not the key. The settings file names the console's columns by it."""
    text: Callable[[Row], str] | None = None
    """Returns the text that people see, if it is not simply the value."""
    cell: Callable[[Row], Cell] | None = None
    """Returns the console's cell, if that is more than the text in one colour."""
    sort: Callable[[Row], Any] | None = None
    """Returns what the console sorts by, if it is not the value."""

    @property
    def shown_title(self) -> str:
        return self.key if self.title is None else self.title

    def shown_text(self, row: Row) -> str:
        return self.text(row) if self.text else str(self.value(row))

    def in_console(
        self,
        width: int,
        max_width: int = 0,
        *,
        tone: str = "",
        drop_priority: int = 0,
        group: str = "",
        right: bool = False,
        cut: Cut = "end",
        sortable: bool = True,
    ) -> Column[Row]:
        """Return this column for one of the console's tables. `tone` colours the text; `Column` explains the rest."""
        return Column(
            title=self.shown_title,
            cell=self.cell or (lambda row: [(self.shown_text(row), tone)]),
            width=width,
            max_width=max_width,
            drop_priority=drop_priority,
            group=group,
            right=right,
            cut=cut,
            sort=(self.sort or self.value) if sortable else None,
        )

    def names_in_console(self, rows: Iterable[Row], least: int) -> Column[Row]:
        """Return this column of object names for the console. It fits the longest name, but can shrink to `least`."""
        return name_column(self.shown_title, self.shown_text, rows, least)


def table_rows(columns: Sequence[DataColumn[Row]], rows: Iterable[Row]) -> list[list[str]]:
    """Return a command's table: the titles in capitals, then the text of each row."""
    header = [_in_capitals(column.shown_title) for column in columns]
    return [header, *([column.shown_text(row) for column in columns] for row in rows)]


def _in_capitals(title: str) -> str:
    """Return the title in capitals, except for a unit in brackets, as in `THROTTLED(5m)`."""
    name, bracket, unit = title.partition("(")
    return name.upper() + bracket + unit


def csv_rows(columns: Sequence[DataColumn[Row]], rows: Iterable[Row]) -> list[list[object]]:
    """Return a command's CSV: the keys, then the values of each row."""
    header: list[object] = [column.key for column in columns]
    return [header, *([column.value(row) for column in columns] for row in rows)]


def json_object(columns: Sequence[DataColumn[Row]], row: Row) -> dict[str, Any]:
    """Return one row's values by key."""
    return {column.key: column.value(row) for column in columns}
