"""A report as a table, JSON, YAML or CSV."""

import json
import re

import msgspec

from tui.cli.report import Report
from ullage.sources.saving import as_csv, as_yaml
from widgets.text import aligned, printable

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")


def render(report: Report, form: str) -> str:
    if form in report.prose:
        return report.prose[form]
    match form:
        case "json":
            text = msgspec.json.format(msgspec.json.encode(report.document), indent=2).decode()
            # Escaped, so that no character acts on a terminal.
            return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text) + "\n"
        case "yaml":
            # Through JSON, so that enums are plain text and shared lists don't become aliases.
            return as_yaml([msgspec.json.decode(msgspec.json.encode(report.document))])
        case "csv":
            return as_csv(
                (printable(cell) if isinstance(cell, str) else cell for cell in row) for row in report.records
            )
    return aligned(report.table) if report.table[1:] else ""
