"""Undo files, which `ullage reporter apply` saves before it changes the Katalyst agent's DaemonSet."""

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
    """The content of an undo file. It has only the arguments that changed, because others may be secrets."""

    version: int
    saved: datetime
    context: str
    daemon_set: str
    """The DaemonSet's namespace and name."""
    uid: str
    before: tuple[AgentArgument, ...]
    after: tuple[AgentArgument, ...]

    @property
    def flags(self) -> set[str]:
        """The names of the flags that the write changed."""
        return {argument.flag for argument in (*self.before, *self.after)}


class _VersionOnly(Record, frozen=True):
    """The one field that every version of the format has."""

    version: int


def undo_folder() -> Path:
    return expand_home(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "ullage/undo"


def save_undo(record: UndoRecord) -> Path:
    """Save the record in a new file, and return its path."""
    name = f"{record.saved:%Y%m%dT%H%M%S.%f}Z-{record.uid}.json"
    text = msgspec.json.format(msgspec.json.encode(record)).decode()
    return save_atomically(undo_folder() / name, text + "\n")


def read_undo(path: Path) -> UndoRecord:
    text = decode_text(str(path), read_file(path))
    try:
        version = msgspec.json.decode(text, type=_VersionOnly).version
        if version != VERSION:
            raise UllageError(f"{path}: its format is version {version}, but this release reads version {VERSION}")
        return msgspec.json.decode(text, type=UndoRecord)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UllageError(f"{path}: not an undo file ({error})") from None


def undo_files_for(uid: str) -> Iterator[Path]:
    """Return the unused undo files for the DaemonSet with this UID, the newest first."""
    return (path for path in sorted(undo_folder().glob("*.json"), reverse=True) if path.stem.endswith(uid))
