"""What is asked. A change is a verb and the text that follows it, the same in an option, a file and the console."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ullage.errors import UllageError
from ullage.files.documents import expand_home, read_settings_documents
from ullage.files.saving import format_yaml, save_atomically
from ullage.model.record import Record
from ullage.model.wording import did_you_mean, join_some

VERSION = 1
MAX_CHANGES = 1000
VERBS = {
    "add": "FILE",
    "requests": "KIND/NAMESPACE/NAME[/CONTAINER]:cpu=1,memory=2Gi",
    "scale": "KIND/NAMESPACE/NAME=REPLICAS",
    "drain": "NODE,… or a label selector",
    "lose": "NODE,… or a label selector",
    "add-nodes": "NODE, POOL or FILE, then =NUMBER or =auto",
    "quota": "[KIND/]NAMESPACE/NAME:requests.cpu=100",
    "throttle": "NAMESPACE/NAME:cpu=100",
    "clock": "a time in RFC 3339, or a duration from now such as 6h",
    "max-copies": "FILE, or KIND/NAMESPACE/NAME",
    "survive": "node or zone",
}
"""Each with the form of its text."""
QUESTIONS = ("max-copies", "survive")
"""Those that ask something of the cluster as all the others leave it."""


class Change(Record, frozen=True):
    verb: str
    text: str
    enabled: bool = True

    def __str__(self) -> str:
        return f"{self.verb} {self.text}"


Scenario = Sequence[Change]


class _File(Record, frozen=True):
    changes: list[dict[str, Any]] | None = None


def read_scenario(path: str) -> list[Change]:
    """Paths in it are relative to its own folder."""
    found = read_settings_documents(path)
    if len(found) != 1:
        raise UllageError(f"{path}: a scenario is one YAML document, and this has {len(found)}")
    try:
        entries = _decoded(msgspec.json.decode(found[0])).changes or []
        if len(entries) > MAX_CHANGES:
            raise ValueError(f"it has over {MAX_CHANGES:,} changes")
        changes = [_change(number, entry) for number, entry in enumerate(entries, start=1)]
    except ValueError as error:
        raise UllageError(f"{path}: {error}") from None
    folder = expand_home(path).parent
    return [_moved(change, lambda name: str(folder / expand_home(name)), folder) for change in changes]


def _decoded(document: object) -> _File:
    fields = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if str(fields.pop("version", None)) not in (str(VERSION), f"{VERSION}.0"):
        raise ValueError(f"a scenario needs `version: {VERSION}`, the only one that this release reads")
    if fields.keys() != {"changes"}:
        raise ValueError(
            f"beside its version a scenario has only `changes`, and this has {join_some(fields) or 'nothing'}"
        )
    return msgspec.convert(fields, _File)


def _change(number: int, entry: dict[str, Any]) -> Change:
    fields = {key.lower().replace("_", "-"): value for key, value in entry.items()}
    enabled = fields.pop("enabled", True)
    if len(fields) != 1 or not isinstance(enabled, bool):
        raise ValueError(f"change {number} must be one verb with its text, and perhaps `enabled: false`")
    ((verb, text),) = fields.items()
    verb = next((known for known in VERBS if known.replace("-", "") == verb), verb)
    if verb not in VERBS:
        raise ValueError(f"change {number}: there is no verb {verb[:60]!r}{did_you_mean(verb, VERBS)}")
    if not isinstance(text, str):
        raise ValueError(f"change {number}: {verb} takes text: {VERBS[verb]}")
    return Change(verb, text, enabled)


def save_scenario(path: Path, scenario: Scenario) -> Path:
    if os.path.lexists(path):
        try:
            read_scenario(str(path))
        except UllageError:
            raise UllageError(f"{path}: is there already, and is not a scenario") from None
    changes = [
        _moved(change, lambda name: os.path.relpath(expand_home(name), path.parent), Path()) for change in scenario
    ]
    entries = [{one.verb: one.text} | ({} if one.enabled else {"enabled": False}) for one in changes]
    return save_atomically(path, format_yaml([{"version": VERSION, "changes": entries}]))


def is_file(name: str, folder: Path = Path()) -> bool:
    """As opposed to an object's name."""
    return name.lower().endswith((".yaml", ".yml", ".json")) or os.path.isfile(folder / expand_home(name))  # noqa: PTH113


def _moved(change: Change, move: Callable[[str], str], folder: Path) -> Change:
    name, sign, number = change.text.rpartition("=") if change.verb == "add-nodes" else (change.text, "", "")
    is_path = (change.verb == "add" and name != "-") or (
        change.verb in ("add-nodes", "max-copies") and is_file(name, folder)
    )
    return Change(change.verb, move(name) + sign + number, change.enabled) if is_path else change
