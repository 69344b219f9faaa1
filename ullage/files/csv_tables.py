"""CSV files as people save them: any usual separator, any letter case, blank rows, a title above the header."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ullage.errors import UllageError
from ullage.files.documents import MAX_TABLE_BYTES, decode_text, read_file
from ullage.model.record import Record

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_NUMBER = re.compile(r"\+?[0-9]{1,15}([.,][0-9]{1,2}|([.,][0-9]{1,15})?[eE]\+?[0-9]{1,2})?")
_SUM = re.compile(r"((grand|sub) ?)?(totals?|sum):?", re.IGNORECASE)


class CsvRow(Record, frozen=True):
    path: str
    line: int
    cells: Sequence[str]
    columns: Mapping[str, int]
    separator: str

    def __getitem__(self, column: str) -> str:
        at = self.columns.get(column, len(self.cells))
        return self.cells[at].strip() if at < len(self.cells) else ""

    def whole_number(self, column: str, most: int = 10**12) -> int:
        """`12,000` is refused: it is twelve to half the world."""
        text = self[column]
        number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.inf
        if number > most or not number.is_integer():
            raise self.error(f"{column} is {text[:40]!r}, not a plain whole number from 0 to {most:,}")
        return int(number)

    def error(self, problem: str) -> UllageError:
        return UllageError(f"{self.path}, line {self.line}: {problem}")


def read_csv(path: str, needed: Sequence[str], optional: Sequence[str] = (), unique: str = "") -> list[CsvRow]:
    """Column names are given in lower case."""
    text = decode_text(path, read_file(path, MAX_TABLE_BYTES))
    try:
        rows = list(_rows(path, text, *_header(path, text, needed, optional)))
    except csv.Error as error:
        raise UllageError(f"{path}: not a CSV file ({error})") from None
    if not rows:
        raise UllageError(f"{path}: has a header and no rows")
    seen: dict[str, int] = {}
    for row in rows if unique else ():
        if not row[unique]:
            raise row.error(f"{unique} is empty")
        if (first := seen.setdefault(row[unique], row.line)) != row.line:
            raise row.error(f"{unique} {row[unique][:80]!r} is on line {first} too")
    return rows


def _header(path: str, text: str, needed: Sequence[str], optional: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line, and its names."""
    lines = islice(io.StringIO(text, newline=None), _LINES_ABOVE_HEADER)
    readings = [
        (
            separator,
            number,
            [
                name.strip().lower().replace(" ", "_")
                for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ],
        )
        for number, line in enumerate(lines, start=1)
        for separator in _SEPARATORS
    ]
    separator, number, names = max(readings or [(",", 1, [])], key=lambda reading: len({*reading[2]} & {*needed}))
    if lacking := [name for name in needed if name not in names]:
        raise UllageError(f"{path}, line {number}: the header lacks {', '.join(lacking)}")
    if twice := [name for name in (*needed, *optional) if names.count(name) > 1]:
        raise UllageError(f"{path}, line {number}: the header has {twice[0]} twice")
    return separator, number, names


def _rows(path: str, text: str, separator: str, header: int, names: list[str]) -> Iterator[CsvRow]:
    lines = islice(io.StringIO(text, newline=None), header, None)
    reader, columns = (
        csv.reader(lines, delimiter=separator, skipinitialspace=True),
        {name: at for at, name in enumerate(names)},
    )
    for cells in reader:
        row = CsvRow(path, header + reader.line_num, cells, columns, separator)
        if "".join(cells[len(names) :]).strip():
            raise row.error(f"it has {len(cells)} cells, and the header {len(names)}")
        if cells and _SUM.fullmatch(cells[0].strip()):
            raise row.error(f"{cells[0].strip()!r} looks like a row of sums; remove it")
        if "".join(cells).strip(" \t`"):
            yield row
