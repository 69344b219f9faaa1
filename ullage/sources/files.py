"""Objects from files, folders or standard input, in place of a cluster."""

import sys
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.feed import Feed, State
from ullage.model.snapshot import METRICS_INPUTS, Input, Snapshot
from ullage.sources.decode.wire import Wire
from ullage.sources.documents import MAX_BYTES, documents
from ullage.sources.kinds import KINDS
from ullage.sources.source import Source

_SUFFIXES = (".yaml", ".yml", ".json")
_BY_NAME = {name.lower(): kind for name, kind in KINDS.items()}


class _Name(Wire):
    name: object = None


class _Header(Wire):
    api_version: str = ""
    kind: str = ""
    metadata: _Name | None = None
    items: list[msgspec.Raw] | None = None


class Files(Source):
    """Reads everything when it is made. An object given twice counts once: the later one wins."""

    def __init__(self, paths: Sequence[str], at: datetime | None = None) -> None:
        names = ["standard input" if path == "-" else path for path in paths]
        super().__init__(Path(names[0]).name if len(names) == 1 else f"{len(names)} paths", ", ".join(names))
        self._at = at or clock.now()
        found = sum(
            self._add(place, document)
            for path in paths
            for name, content in _contents(path)
            for place, document in documents(name, content)
        )
        if not found:
            raise UllageError(f"{self.address}: holds no Kubernetes objects")
        for kind in KINDS:
            self.store.set_feed(kind, Feed(State.CURRENT))
        if not self.store.snapshot().pods:
            self.store.set_feed(Input.PODS, Feed(State.CURRENT, problem="the files hold no pods, so nodes look empty"))
        for source in METRICS_INPUTS:
            self.store.set_feed(source, Feed(State.ABSENT, problem="files hold no metrics"))

    def load(self, inputs: Collection[Input] = tuple(Input)) -> Snapshot:
        return self.store.snapshot()

    def follow(self) -> None:
        """Files don't move."""

    def stop(self) -> None:
        """Nothing runs."""

    def now(self) -> datetime:
        return self._at

    def _add(self, place: str, document: bytes | msgspec.Raw, implied_kind: str = "") -> int:
        """Store an object or a list of them, and return how many lists and objects were there."""
        try:
            header = msgspec.json.decode(document, type=_Header | list[msgspec.Raw])
        except (msgspec.DecodeError, RecursionError) as error:
            raise UllageError(f"{place}: not a Kubernetes object ({error})") from None
        if isinstance(header, list):
            header = _Header(kind="List", items=header)
        name = header.kind or implied_kind
        if header.items is not None or name.endswith("List"):
            # The API's own lists leave the kind off their items.
            for number, item in enumerate(header.items or (), start=1):
                self._add(f"{place}, item {number}", item, name.removesuffix("List"))
            return 1
        if not name:
            raise UllageError(f"{place}: not a Kubernetes object (it has no `kind`)")
        kind = _BY_NAME.get(name.lower())
        if kind and (not header.api_version or header.api_version.rpartition("/")[0] == kind.group):
            try:
                self.store.put(kind.name, [kind.decode(document)])
            except (ValueError, RecursionError) as error:
                subject = f"{name} {header.metadata.name}" if header.metadata and header.metadata.name else name
                raise UllageError(f"{place}: {subject}: {error}") from None
        return 1


def _contents(path: str) -> Iterator[tuple[str, bytes]]:
    if path == "-":
        yield "standard input", sys.stdin.buffer.read(MAX_BYTES + 1)
        return
    root = Path(path).expanduser()
    try:
        for file in _object_files(root) if root.is_dir() else [root]:
            if file.stat().st_size > MAX_BYTES:
                raise UllageError(f"{file}: larger than {MAX_BYTES // 1024**3} GiB")
            yield str(file), file.read_bytes()
    except OSError as error:
        raise UllageError(f"{error.filename or path}: {error.strerror}") from None


def _object_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
