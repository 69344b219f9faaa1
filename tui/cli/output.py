"""A report as a table, JSON, YAML or CSV."""

import csv
import io
import json

import yaml

from tui.cli.report import Report
from widgets.text import aligned, printable


def render(report: Report, form: str) -> str:
    match form:
        case "json":
            return json.dumps(report.document, indent=2) + "\n"
        case "yaml":
            # Through JSON, so that enums are plain text and shared lists don't become aliases.
            return yaml.dump(json.loads(json.dumps(report.document)), Dumper=yaml.CSafeDumper, sort_keys=False)
        case "csv":
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in report.records)
            return text.getvalue()
    return aligned(report.table) if report.table[1:] else ""


def _csv_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
