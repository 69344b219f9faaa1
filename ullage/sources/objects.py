"""The Kubernetes objects in files, folders or standard input, each with its place."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ullage.errors import UllageError
from ullage.files.documents import expand_home, read_file, read_stream, split_documents
from ullage.model.wire import WireStruct

_SUFFIXES = (".yaml", ".yml", ".json")


class _Metadata(WireStruct):
    name: object = None
    token: object = msgspec.field(name="continue", default=None)


class _Header(WireStruct):
    api_version: str = ""
    kind: str = ""
    metadata: _Metadata | None = None
    items: list[msgspec.Raw] | None = None


@dataclass(frozen=True)
class RawObject:
    location: str
    kind: str
    group: str | None
    """None if it has no apiVersion."""
    name: object
    document: msgspec.Raw

    @contextmanager
    def error_context(self) -> Iterator[None]:
        """Turns a failure to decode it into an error that names it."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise UllageError(f"{self.location}: {self.kind}{f' {self.name}' if self.name else ''}: {error}") from None


def read_objects(paths: Sequence[str], suffixes: Sequence[str] = _SUFFIXES) -> Iterator[RawObject]:
    """`-` is standard input. Lists are taken apart. In a folder, only files with those suffixes are read."""
    pages: dict[str, dict[bool, str]] = {}
    """For each kind of list: where one was that says it has more, or no more."""
    empty = True
    for path in paths:
        for name, content in _contents(path, suffixes):
            for place, document in split_documents(name, content):
                empty = False
                yield from _objects(place, msgspec.Raw(document), "", pages)
    if empty:
        raise UllageError(f"{', '.join(paths)}: holds no Kubernetes objects")
    for seen in pages.values():
        if False not in seen:
            raise UllageError(f"{seen[True]}: only one page of a longer list; save it without a limit")


def parse_objects(name: str, content: bytes) -> Iterator[RawObject]:
    for place, document in split_documents(name, content):
        yield from _objects(place, msgspec.Raw(document), "", {})


def _objects(
    place: str, document: msgspec.Raw, implied_kind: str, pages: dict[str, dict[bool, str]]
) -> Iterator[RawObject]:
    try:
        header = msgspec.json.decode(document, type=_Header | list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise UllageError(f"{place}: not a Kubernetes object ({error})") from None
    if isinstance(header, list):
        header = _Header(kind="List", items=header)
    kind, metadata = header.kind or implied_kind, header.metadata or _Metadata()
    if header.items is not None or kind.endswith("List"):
        pages.setdefault(kind, {})[bool(metadata.token)] = place
        # The API's own lists leave the kind off their items.
        for number, item in enumerate(header.items or (), start=1):
            yield from _objects(f"{place}, item {number}", item, kind.removesuffix("List"), pages)
    elif kind.isascii() and kind.isalnum():
        group = header.api_version.rpartition("/")[0] if header.api_version else None
        yield RawObject(place, kind, group, metadata.name, document)
    else:
        raise UllageError(
            f"{place}: not a Kubernetes object ({f'its kind is {kind!r}' if kind else 'it has no `kind`'})"
        )


def _contents(path: str, suffixes: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    if path == "-":
        yield "standard input", read_stream("standard input", sys.stdin.buffer)
        return
    root = expand_home(path)
    for file in _object_files(root, suffixes) if os.path.isdir(root) else [root]:  # noqa: PTH112  # It never raises.
        yield str(file), read_file(file)


def _object_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and os.path.isfile(file)  # noqa: PTH113
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
