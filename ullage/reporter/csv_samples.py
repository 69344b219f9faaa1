"""Raw headroom from a CSV file: `time`, and `cpu` in cores or `memory` in bytes."""

import math
import re
from collections import defaultdict
from decimal import ROUND_HALF_UP, Decimal

import numpy as np

from ullage.errors import UllageError
from ullage.files.csv_tables import CsvRow, read_csv
from ullage.files.timestamps import parse_timestamp_column
from ullage.model.quantity import parse_quantity
from ullage.model.resources import CPU
from ullage.reporter.history import SampleSeries, SeriesByName, series_resource, to_agent_units, to_nanoseconds

_LANE = re.compile(r"(cpu|memory)(_numa[0-9]{1,3})?|used_(cpu|memory)(_\w+)?")
_PLAIN = re.compile(r"[+-]?([0-9]{1,20}([.,][0-9]{0,20})?|[.,][0-9]{1,20})([eE][+-]?[0-9]{1,2})?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,. '\xa0\u202f])[0-9]{3}(\1[0-9]{3})+")
_FAILED = ("", "nan", "null", "n/a", "na", "#n/a", "none", "-")


def read_samples(path: str) -> dict[str, SeriesByName]:
    """By the `node` column, or without one under the empty name."""
    rows = read_csv(path, ["time"], ["node", "cpu", "memory"])
    lanes = [name for name in rows[0].columns if _LANE.fullmatch(name)]
    if not lanes:
        raise UllageError(f"{path}: the header needs cpu (in cores) or memory (in bytes) beside time")
    if lone := [lane for lane in lanes if not lane.startswith("used_") and series_resource(lane) not in lanes]:
        raise UllageError(f"{path}: the header has {lone[0]}, but not {series_resource(lone[0])} for the whole node")
    by_node: dict[str, dict[int, CsvRow]] = defaultdict(dict)
    for row, time in zip(rows, parse_timestamp_column(rows, "time"), strict=True):
        try:
            first = by_node[row["node"]].setdefault(to_nanoseconds(time), row)
        except ValueError as error:
            raise row.error(str(error)) from None
        if first is not row:
            raise row.error(f"its time is on line {first.line} too; were seconds dropped, or is a node column missing?")
    nodes: dict[str, SeriesByName] = {}
    for node, own in by_node.items():
        times = np.array(sorted(own))
        ordered = [own[time] for time in times.tolist()]
        nodes[node] = {lane: SampleSeries(times, np.array([_amount(row, lane) for row in ordered])) for lane in lanes}
    return nodes


def _amount(row: CsvRow, lane: str) -> float:
    text, resource = row[lane], series_resource(lane)
    if text.lower() in _FAILED:
        return math.nan
    if _THOUSANDS.fullmatch(text) and row.separator != ";":
        raise row.error(f"{lane} is {text!r}, and its comma may be a decimal point or not; write it without one")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if _PLAIN.fullmatch(text):
        # Rounded, and never through a double, in which 64.6 × 1000 is below 64600.
        scaled = Decimal(text.replace(",", ".")) * (1000 if resource == CPU else 1)
        amount = float(scaled.to_integral_value(ROUND_HALF_UP))
    else:
        try:
            amount = math.ceil(to_agent_units(resource, parse_quantity(text)))
        except ValueError:
            amount = math.inf
    if abs(amount) >= 2**50:
        raise row.error(f"{lane} is {text[:40]!r}, not a node's {'cores' if resource == CPU else 'bytes'} as a number")
    return amount
