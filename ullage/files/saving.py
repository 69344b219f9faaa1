"""Writing files, so that a failure leaves what was there."""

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


class _Dumper(yaml.CSafeDumper):
    """Also quotes the text that Go's readers, such as Helm and kubectl, take for a truth value or a number."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^[yYnN]$"), list("yYnN"))
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(0[oO]?[\d_]+|[\d_.]+[eE][-+]?\d+)$"), list("-+.0123456789")
)


def save_atomically(path: Path, text: str) -> Path:
    with reporting_write_errors(path):
        draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch()
            if path.exists():
                shutil.copymode(path, draft)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return path


@contextmanager
def reporting_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise UllageError(f"{path}: can't be written: {getattr(error, 'strerror', error)}") from None


def format_yaml(documents: Iterable[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False)


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
