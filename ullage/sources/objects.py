"""Finds the Kubernetes objects in files, folders or standard input, and notes where each is for error messages."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.files.documents import expand_home, read_file, read_stream, split_documents
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.wire import WireStruct

_SUFFIXES = (".yaml", ".yml", ".json")


class _Metadata(WireStruct):
    name: object = None
    namespace: object = None
    continue_token: object = msgspec.field(name="continue", default=None)


class _ObjectOrList(WireStruct):
    api_version: str = ""
    kind: str = ""
    metadata: _Metadata | None = None
    items: list[msgspec.Raw] | None = None


@dataclass(frozen=True)
class RawObject:
    """An object from a file, as JSON that is not yet decoded."""

    location: str
    """The file, and the line or item in it."""
    kind: str
    group: str | None
    """The API group, or None if the object has no `apiVersion`."""
    name: object
    document: msgspec.Raw
    namespace: object = None

    @contextmanager
    def error_context(self) -> Iterator[None]:
        """Turn a failure to decode this object into an UllageError that names the object and its location."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            subject = f"{self.kind} {self.name}" if self.name else self.kind
            raise UllageError(f"{self.location}: {subject}: {error}") from None


class KindMatcher:
    """Finds the declared kind of an object in a file, by its API group and its kind's name in any letter case."""

    def __init__(self, kinds: Iterable[Kind[Object]]) -> None:
        self._kinds: dict[tuple[str | None, str], Kind[Object]] = {}
        for kind in kinds:
            for group in (kind.group, *kind.other_groups):
                self._kinds[group, kind.name.lower()] = kind
            # An object with no `apiVersion` belongs to the first kind that has the name.
            self._kinds.setdefault((None, kind.name.lower()), kind)

    def match(self, raw: RawObject) -> Kind[Object] | None:
        return self._kinds.get((raw.group, raw.kind.lower()))


@dataclass
class _ListPages:
    """Tracks the pages of saved lists, to notice a list whose last page is missing."""

    continued: dict[str, str] = field(default_factory=dict)
    """For each kind of list, the location of a page that says that more follow."""
    finished: set[str] = field(default_factory=set)

    def add(self, kind: str, location: str, *, has_more: bool) -> None:
        if has_more:
            self.continued[kind] = location
        else:
            self.finished.add(kind)

    def require_complete(self) -> None:
        for kind, location in self.continued.items():
            if kind not in self.finished:
                raise UllageError(f"{location}: only one page of a longer list; save it without a limit")


def read_objects(paths: Sequence[str], suffixes: Sequence[str] = _SUFFIXES) -> Iterator[RawObject]:
    """Yield every object in the given files and folders, including the items of lists.

    The path `-` is standard input. In a folder, only the files with one of the suffixes are read.
    """
    pages = _ListPages()
    is_empty = True
    for path in paths:
        for name, content in _read_files(path, suffixes):
            for location, document in split_documents(name, content):
                is_empty = False
                yield from _flatten(location, msgspec.Raw(document), pages)
    if is_empty:
        raise UllageError(f"{', '.join(paths)}: holds no Kubernetes objects")
    pages.require_complete()


def parse_objects(name: str, content: bytes) -> Iterator[RawObject]:
    """Yield every object in YAML or JSON that is already read. `name` is used in error messages."""
    for location, document in split_documents(name, content):
        yield from _flatten(location, msgspec.Raw(document), _ListPages())


def _flatten(
    location: str, document: msgspec.Raw, pages: _ListPages, item_kind: str = "", item_version: str = ""
) -> Iterator[RawObject]:
    """Yield the document if it is an object, or its items if it is a list.

    The API server leaves `kind` and `apiVersion` off the items of a list, so they are passed down from the list.
    """
    try:
        header = msgspec.json.decode(document, type=_ObjectOrList | list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise UllageError(f"{location}: not a Kubernetes object ({error})") from None
    if isinstance(header, list):
        header = _ObjectOrList(kind="List", items=header)
    kind = header.kind
    api_version = header.api_version
    if not kind:
        kind = item_kind
        api_version = api_version or item_version
    metadata = header.metadata or _Metadata()

    if header.items is not None or kind.endswith("List"):
        pages.add(kind, location, has_more=bool(metadata.continue_token))
        for number, item in enumerate(header.items or (), start=1):
            yield from _flatten(f"{location}, item {number}", item, pages, kind.removesuffix("List"), api_version)
    elif kind.isascii() and kind.isalnum():
        group, _, _ = api_version.rpartition("/")
        yield RawObject(location, kind, group if api_version else None, metadata.name, document, metadata.namespace)
    else:
        reason = f"its kind is {kind!r}" if kind else "it has no `kind`"
        raise UllageError(f"{location}: not a Kubernetes object ({reason})")


def _read_files(path: str, suffixes: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file at a path."""
    if path == "-":
        yield "standard input", read_stream("standard input", sys.stdin.buffer)
        return
    root = expand_home(path)
    is_folder = os.path.isdir(root)  # noqa: PTH112  # Unlike Path.is_dir, this never raises.
    for file in _files_in_folder(root, suffixes) if is_folder else [root]:
        yield str(file), read_file(file)


def _files_in_folder(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Return the files at any depth that have one of the suffixes and are not hidden."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and os.path.isfile(file)  # noqa: PTH113
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
