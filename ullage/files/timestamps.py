"""Parses a CSV column of timestamps, in whatever format a spreadsheet or an export has left them."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from dateutil import parser

from ullage.errors import UllageError
from ullage.files.csv_tables import CsvRow

_UNIX_SECONDS = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")
_UNIX_MILLISECONDS = re.compile(r"[0-9]{13}")
_CONTAINS_DATE = re.compile(r"[0-9]{4}|[0-9]+[-/.]\w+[-/.][0-9]+")
_STARTS_WITH_YEAR = re.compile(r"[0-9]{4}")
_STARTS_WITH_DOTTED_DATE = re.compile(r"[0-9]+\.[0-9]+\.")
"""Only countries that put the day first write dates with dots."""
_STARTS_WITH_DAY_OR_MONTH = re.compile(r"([0-9]{1,2})[-/][0-9]")
_MAX_LENGTH = 60


class _Interpretations(NamedTuple):
    """What a cell means if dates have the month first, and if they have the day first. None means impossible."""

    month_first: datetime | None
    day_first: datetime | None


def parse_timestamp_column(rows: Sequence[CsvRow], column: str) -> list[datetime]:
    """Return the time in each row. A time without a zone is in UTC.

    A date such as 01/02 may have the day or the month first. It is accepted only if the other rows settle which.
    """
    cells = [_parse_cell(row, column) for row in rows]
    month_first = [cell.month_first for cell in cells if cell.month_first]
    day_first = [cell.day_first for cell in cells if cell.day_first]
    may_be_month_first = len(month_first) == len(rows)
    may_be_day_first = len(day_first) == len(rows)
    if not (may_be_month_first or may_be_day_first):
        raise UllageError(f"{rows[0].path}: some dates have the day first and some the month; write them as 2026-01-15")
    if may_be_month_first and may_be_day_first:
        for row, cell in zip(rows, cells, strict=True):
            if cell.month_first != cell.day_first:
                raise row.error(
                    f"{row[column]!r} may have the day or the month first; write it as 2026-01-15T12:00:00Z"
                )
    times = month_first if may_be_month_first else day_first
    return [time.replace(tzinfo=time.tzinfo or UTC) for time in times]


def _parse_cell(row: CsvRow, column: str) -> _Interpretations:
    text = row[column]
    if time := _parse_standard_format(text):
        return _Interpretations(time, time)
    if interpretations := _parse_local_format(text):
        return interpretations
    raise row.error(f"{column} is {text[:_MAX_LENGTH]!r}, not a date and time such as 2026-01-15T12:00:00Z")


def _parse_standard_format(text: str) -> datetime | None:
    """Parse a Unix time or an ISO 8601 time."""
    if _UNIX_SECONDS.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC)
    if _UNIX_MILLISECONDS.fullmatch(text):
        return datetime.fromtimestamp(float(text) / 1000, UTC)
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        return None


def _parse_local_format(text: str) -> _Interpretations | None:
    """Parse text such as `15/01/2026 12:00`. It must have both a date and a time."""
    if not (_CONTAINS_DATE.search(text) and ":" in text and len(text) < _MAX_LENGTH):
        return None
    try:
        # dateutil only warns about a time zone that it does not know, and then ignores the zone.
        with warnings.catch_warnings(action="error"):
            month_first = parser.parse(text, dayfirst=False)
            day_first = parser.parse(text, dayfirst=True)
    except (ValueError, OverflowError, Warning):
        return None
    if _STARTS_WITH_YEAR.match(text):
        return _Interpretations(month_first, month_first)
    if _STARTS_WITH_DOTTED_DATE.match(text):
        return _Interpretations(day_first, day_first)
    if match := _STARTS_WITH_DAY_OR_MONTH.match(text):
        # dateutil swaps the day and the month if the order that it was asked for is impossible.
        first_number = int(match[1])
        return _Interpretations(
            month_first if month_first.month == first_number else None,
            day_first if day_first.day == first_number else None,
        )
    return _Interpretations(month_first, month_first)
