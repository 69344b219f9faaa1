"""Reads samples of raw headroom (a node's spare capacity before Katalyst smooths it) from a CSV file.

The file needs a `time` column, and `cpu` in cores or `memory` in bytes. It may also have `node`, columns for NUMA nodes
such as `cpu_numa0`, and usage columns such as `used_cpu`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

import numpy as np

from ullage.errors import UllageError
from ullage.files.csv_tables import CsvRow, read_csv
from ullage.files.timestamps import parse_timestamp_column
from ullage.model.quantity import parse_quantity
from ullage.model.resources import CPU
from ullage.reporter.history import (
    MAX_AMOUNT,
    MILLICORES_PER_CORE,
    SampleSeries,
    SeriesByName,
    is_usage_series,
    series_resource,
    to_agent_units,
    to_nanoseconds,
)

_SERIES_COLUMN = re.compile(r"(cpu|memory)(_numa[0-9]{1,3})?|used_(cpu|memory)(_\w+)?")
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]{1,20}([.,][0-9]{0,20})?|[.,][0-9]{1,20})([eE][+-]?[0-9]{1,2})?")
_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED_DIGITS = re.compile(r"[1-9][0-9]{0,2}(?P<separator>[,. '\xa0\u202f])[0-9]{3}((?P=separator)[0-9]{3})+")
_NO_SAMPLE = ("", "nan", "null", "n/a", "na", "#n/a", "none", "-")


def read_samples(path: str) -> dict[str, SeriesByName]:
    """Return the samples in a CSV file, by node. If the file has no `node` column, the node's name is ""."""
    rows = read_csv(path, ["time"], ["node", "cpu", "memory"])
    columns = [name for name in rows[0].columns if _SERIES_COLUMN.fullmatch(name)]
    _check_columns(path, columns)
    series_by_node: dict[str, SeriesByName] = {}
    for node, rows_by_time in _group_by_node_and_time(rows).items():
        times = np.array(sorted(rows_by_time))
        ordered_rows = [rows_by_time[time] for time in times.tolist()]
        series_by_node[node] = {
            column: SampleSeries(times, np.array([_parse_cell(row, column) for row in ordered_rows]))
            for column in columns
        }
    return series_by_node


def _check_columns(path: str, columns: Sequence[str]) -> None:
    if not columns:
        raise UllageError(f"{path}: the header needs a cpu column (in cores) or a memory column (in bytes)")
    for column in columns:
        resource = series_resource(column)
        if not is_usage_series(column) and resource not in columns:
            raise UllageError(f"{path}: the header has {column}, so it also needs {resource} for the whole node")


def _group_by_node_and_time(rows: Sequence[CsvRow]) -> dict[str, dict[int, CsvRow]]:
    grouped: dict[str, dict[int, CsvRow]] = defaultdict(dict)
    for row, time in zip(rows, parse_timestamp_column(rows, "time"), strict=True):
        try:
            first_row = grouped[row["node"]].setdefault(to_nanoseconds(time), row)
        except ValueError as error:
            raise row.error(str(error)) from None
        if first_row is not row:
            raise row.error(
                f"line {first_row.line} has the same time; check that the times include seconds, "
                "or add a node column if the rows are for different nodes"
            )
    return grouped


def _parse_cell(row: CsvRow, column: str) -> float:
    """Return a cell in millicores or bytes, or NaN if it has no sample. Accept numbers as spreadsheets save them."""
    text = row[column]
    resource = series_resource(column)
    if text.lower() in _NO_SAMPLE:
        return math.nan
    # A spreadsheet that separates cells with semicolons uses the comma as its decimal point.
    if _AMBIGUOUS_COMMA.fullmatch(text) and row.separator != ";":
        raise row.error(
            f"{column} is {text!r}, where the comma could be a decimal point or a thousands separator; "
            "write the number without a comma"
        )
    if grouped := _GROUPED_DIGITS.fullmatch(text):
        text = text.replace(grouped["separator"], "")
    amount = _parse_amount(resource, text)
    if amount is None or abs(amount) >= MAX_AMOUNT:
        unit = "cores" if resource == CPU else "bytes"
        raise row.error(f"{column} is {text[:40]!r}, which is not a number of {unit} that a node could have")
    return amount


def _parse_amount(resource: str, text: str) -> float | None:
    """Parse a plain number or a Kubernetes quantity into millicores or bytes. Return None if it is neither."""
    if _PLAIN_NUMBER.fullmatch(text):
        # A float would not do: as floats, 64.6 × 1000 is less than 64600.
        number = Decimal(text.replace(",", "."))
        if resource == CPU:
            number *= MILLICORES_PER_CORE
        return float(number.to_integral_value(ROUND_HALF_UP))
    try:
        return math.ceil(to_agent_units(resource, parse_quantity(text)))
    except ValueError:
        return None
