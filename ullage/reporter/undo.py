"""What was there before a write, kept as a small file. It holds the changed arguments and no others."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.files.documents import decode_text, expand_home, read_file
from ullage.files.saving import save_atomically
from ullage.model.katalyst import AgentArgument
from ullage.model.record import Record

VERSION = 1


class UndoRecord(Record, frozen=True):
    version: int
    saved: datetime
    context: str
    daemon_set: str
    uid: str
    before: tuple[AgentArgument, ...]
    after: tuple[AgentArgument, ...]


class _Versioned(Record, frozen=True):
    version: int


def undo_folder() -> Path:
    return expand_home(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "ullage/undo"


def save_undo(undo: UndoRecord) -> Path:
    name = f"{undo.saved:%Y%m%dT%H%M%S.%f}Z-{undo.uid}.json"
    return save_atomically(undo_folder() / name, msgspec.json.format(msgspec.json.encode(undo)).decode() + "\n")


def read_undo(path: Path) -> UndoRecord:
    text = decode_text(str(path), read_file(path))
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) != VERSION:
            raise UllageError(f"{path}: its format is version {version}, and this release reads version {VERSION}")
        return msgspec.json.decode(text, type=UndoRecord)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UllageError(f"{path}: not an undo file ({error})") from None


def undo_files_for(uid: str) -> Iterator[Path]:
    """The newest first."""
    return (path for path in sorted(undo_folder().glob("*.json"), reverse=True) if path.stem.endswith(uid))
