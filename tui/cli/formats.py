"""Renders a command's report as a table, JSON, YAML or CSV."""

import json
import re
from collections.abc import Sequence

import msgspec

from tui.cli.report import CommandReport, Json
from ullage.files.saving import format_csv, format_yaml
from widgets.text import align_columns, printable

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def render(report: CommandReport, output: str) -> str:
    """Return the report's text in the format `output`."""
    if output in report.text_by_format:
        return report.text_by_format[output]
    match output:
        case "json":
            return _json(report.document)
        case "yaml":
            return _yaml(report.document)
        case "csv":
            return _csv(report.csv_rows)
    has_rows_under_header = len(report.table) > 1
    return align_columns(report.table) if has_rows_under_header else ""


def _json(document: Json) -> str:
    text = msgspec.json.format(msgspec.json.encode(document), indent=2).decode()
    # Everything beyond ASCII is escaped, so that no character can act on a terminal.
    return _NOT_ASCII.sub(lambda match: json.dumps(match.group()).strip('"'), text) + "\n"


def _yaml(document: Json) -> str:
    # Going through JSON turns enums into plain text, and keeps shared lists from becoming YAML aliases.
    plain_document = msgspec.json.decode(msgspec.json.encode(document))
    return format_yaml([plain_document])


def _csv(rows: Sequence[Sequence[object]]) -> str:
    return format_csv((printable(cell) if isinstance(cell, str) else cell for cell in row) for row in rows)
