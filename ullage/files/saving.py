"""Formats YAML and CSV, and writes files so that a failure leaves the old content in place."""

import csv
import io
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from ullage.errors import UllageError

_MAX_TEMPORARY_NAME = 100
_FORMULA_PREFIXES = ("=", "+", "-", "@")


class _Dumper(yaml.CSafeDumper):
    """A YAML dumper that also quotes the strings that Helm and kubectl would read as a boolean or a number."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^[yYnN]$"), list("yYnN"))
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(0[oO]?[\d_]+|[\d_.]+[eE][-+]?\d+)$"), list("-+.0123456789")
)


def save_atomically(path: Path, text: str) -> Path:
    """Write text to a temporary file and rename that to `path`, which is returned. Missing folders are created."""
    with reporting_write_errors(path):
        temporary = path.with_name(f".{path.name[:_MAX_TEMPORARY_NAME]}.{secrets.token_hex(4)}.tmp")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.touch()
            if path.exists():
                shutil.copymode(path, temporary)
            temporary.write_text(text, encoding="utf-8")
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    return path


@contextmanager
def reporting_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write into an UllageError that names the file."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise UllageError(f"{path}: can't be written: {getattr(error, 'strerror', error)}") from None


def format_yaml(documents: Iterable[object]) -> str:
    """Return the documents as YAML, with keys in their given order."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False)


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return the rows as CSV that is safe to open in a spreadsheet."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_format_cell, row) for row in rows)
    return text.getvalue()


def _format_cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"  # Otherwise a spreadsheet would run it as a formula.
    return value
