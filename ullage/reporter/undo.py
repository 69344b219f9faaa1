"""What was there before a write, kept as a small file. It holds the changed arguments and no others."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.model.katalyst import Argument
from ullage.model.record import Record
from ullage.sources.documents import as_text, at_home, read_file
from ullage.sources.saving import save

VERSION = 1


class Undo(Record, frozen=True):
    version: int
    saved: datetime
    context: str
    daemon_set: str
    uid: str
    before: tuple[Argument, ...]
    after: tuple[Argument, ...]


class _Versioned(Record, frozen=True):
    version: int


def folder() -> Path:
    return at_home(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "ullage/undo"


def keep(undo: Undo) -> Path:
    name = f"{undo.saved:%Y%m%dT%H%M%S.%f}Z-{undo.uid}.json"
    return save(folder() / name, msgspec.json.format(msgspec.json.encode(undo)).decode() + "\n")


def read_undo(path: Path) -> Undo:
    text = as_text(str(path), read_file(path))
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) != VERSION:
            raise UllageError(f"{path}: its format is version {version}, and this release reads version {VERSION}")
        return msgspec.json.decode(text, type=Undo)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UllageError(f"{path}: not an undo file ({error})") from None


def kept_for(uid: str) -> Iterator[Path]:
    """The newest first."""
    return (path for path in sorted(folder().glob("*.json"), reverse=True) if path.stem.endswith(uid))
