"""A column of times, in whatever spelling a spreadsheet or an export left it."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from ullage.errors import UllageError
from ullage.files.csv_tables import CsvRow

_EPOCH = re.compile(r"([0-9]{9,10})(\.[0-9]+)?|[0-9]{13}")
_DATE = re.compile(r"[0-9]{4}|[0-9]+[-/.]\w+[-/.][0-9]+")
_CERTAIN = re.compile(r"[0-9]{4}|[0-9]+\.[0-9]+\.")
"""A year first, or dots, which only those who put the day first use."""


def parse_timestamp_column(rows: Sequence[CsvRow], column: str) -> list[datetime]:
    """One without a zone is in UTC. Where 01/02 could be either date, the rest of the column must settle it."""
    readings = [_readings(row, column) for row in rows]
    possible = [[times[at] for times in readings] for at in (0, 1) if all(times[at] is not None for times in readings)]
    if not possible:
        raise UllageError(f"{rows[0].path}: some dates have the day first and some the month; write them as 2026-01-15")
    for row, one, other in zip(rows, possible[0], possible[-1], strict=True):
        if one != other:
            raise row.error(f"{row[column]!r} may have the day or the month first; write it as 2026-01-15T12:00:00Z")
    return [time.replace(tzinfo=time.tzinfo or UTC) for time in possible[0] if time]


def _readings(row: CsvRow, column: str) -> tuple[datetime | None, datetime | None]:
    """With the month first, and with the day first."""
    text = row[column]
    if epoch := _EPOCH.fullmatch(text):
        time = datetime.fromtimestamp(float(text) / (1 if epoch[1] else 1000), UTC)
        return time, time
    with suppress(ValueError):
        time = datetime.fromisoformat(text.upper())
        return time, time
    if _DATE.search(text) and ":" in text and len(text) < 60:
        with suppress(ValueError, OverflowError, Warning), warnings.catch_warnings(action="error"):
            one, other = (parser.parse(text, dayfirst=first) for first in (False, True))
            if _CERTAIN.match(text):
                return (one, one) if text[:4].isdigit() else (other, other)
            if lead := re.match(r"([0-9]{1,2})[-/][0-9]", text):
                return one if one.month == int(lead[1]) else None, other if other.day == int(lead[1]) else None
            return one, one
    raise row.error(f"{column} is {text[:60]!r}, not a date and time such as 2026-01-15T12:00:00Z")
