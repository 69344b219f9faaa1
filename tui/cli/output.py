"""A report as a table, JSON, YAML or CSV."""

import json
import re

import msgspec

from tui.cli.report import CommandReport
from ullage.files.saving import format_csv, format_yaml
from widgets.text import align_columns, printable

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")


def render(report: CommandReport, form: str) -> str:
    if form in report.text_by_format:
        return report.text_by_format[form]
    match form:
        case "json":
            text = msgspec.json.format(msgspec.json.encode(report.document), indent=2).decode()
            # Escaped, so that no character acts on a terminal.
            return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text) + "\n"
        case "yaml":
            # Through JSON, so that enums are plain text and shared lists don't become aliases.
            return format_yaml([msgspec.json.decode(msgspec.json.encode(report.document))])
        case "csv":
            return format_csv(
                (printable(cell) if isinstance(cell, str) else cell for cell in row) for row in report.csv_rows
            )
    return align_columns(report.table) if report.table[1:] else ""
