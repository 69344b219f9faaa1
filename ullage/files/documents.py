"""From a file's bytes to JSON documents, within stated limits."""

import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import yaml

from ullage.errors import UllageError

MAX_BYTES = 2 * 1024**3
MAX_TABLE_BYTES = 256 * 1024**2
MAX_SETTINGS_BYTES = 16 * 1024**2
MAX_DEPTH = 100
MAX_ALIAS_EXPANSION = 1_000_000
GZIP_MAGIC = b"\x1f\x8b"
_USUAL_SLIPS = {"\t": "a tab", "\xa0": "a no-break space", "```": "a Markdown fence"}
_BETWEEN = re.compile(r"(?:\s|^---$)*", re.MULTILINE)


class _Loader(yaml.CSafeLoader):
    """Leaves times as the text that Kubernetes takes them for."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def expand_home(path: str | Path) -> Path:
    """With `~` expanded. `Path`'s own way raises for a user who doesn't exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_file(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    file = expand_home(path)
    try:
        if file.stat().st_size > limit:
            raise _too_large(str(file), limit)
        with file.open("rb") as stream:
            return read_stream(str(file), stream, limit)
    except OSError as error:
        raise UllageError(f"{file}: {error.strerror}") from None
    except ValueError:
        raise UllageError(f"{file}: not a file's name") from None


def read_stream(name: str, stream: BinaryIO, limit: int = MAX_BYTES) -> bytes:
    """A pipe or a device tells no size, and may have no end."""
    content = io.BytesIO()
    while chunk := stream.read(1 << 20):
        if content.tell() + len(chunk) > limit:
            raise _too_large(name, limit)
        content.write(chunk)
    return content.getvalue()


def _too_large(name: str, limit: int) -> UllageError:
    return UllageError(f"{name}: larger than {limit >> 20:,} MiB")


def decode_text(name: str, content: bytes) -> str:
    """`name` is the file's, for messages."""
    if content.startswith(GZIP_MAGIC):
        raise UllageError(f"{name}: is compressed; unpack it, or if it is a recording, give its path alone to --from")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise UllageError(f"{name}: not UTF-8 or UTF-16 text ({error})") from None


def read_settings_documents(path: str) -> list[bytes]:
    return [document for _, document in split_documents(path, read_file(path, MAX_SETTINGS_BYTES))]


def split_documents(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each non-empty document as JSON, with its place."""
    text = decode_text(name, content)
    # JSON is YAML too, but a large dump reads a hundred times faster as what it is.
    try:
        found = [(name, bytes(msgspec.json.decode(text, type=msgspec.Raw)))]
    except (msgspec.DecodeError, RecursionError):
        found = _json_documents(name, text)
    yield from found or _yaml_documents(name, text)


def _json_documents(name: str, text: str) -> list[tuple[str, bytes]]:
    """One object after another, as jq prints them or with `---` between. Empty if the text is anything else."""
    found, at, line = [], 0, 1
    decoder = json.JSONDecoder()
    while (between := _BETWEEN.match(text, at)) and (start := between.end()) < len(text):
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        line += text.count("\n", at, start)
        found.append((f"{name}, line {line}", text[start:end].encode()))
        line, at = line + text.count("\n", start, end), end
    return found


def _yaml_documents(name: str, text: str) -> Iterator[tuple[str, bytes]]:
    try:
        _check_limits(text)
        loader = _Loader(text)
        while loader.check_node():
            node: Any = loader.get_node()
            place = f"{name}, line {node.start_mark.line + 1}"
            try:
                if (value := loader.construct_document(node)) is not None:
                    yield place, msgspec.json.encode(value)
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                raise UllageError(f"{place}: not a Kubernetes object ({error})") from None
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which in a kubeconfig may hold a credential.
        mark = error.problem_mark
        place = f"{name}, line {mark.line + 1}, column {mark.column + 1}" if mark else name
        near = "".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
        hint = next((f" (there is {what} here)" for sign, what in _USUAL_SLIPS.items() if sign in near), "")
        raise UllageError(f"{place}: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise UllageError(f"{name}: not YAML or JSON ({str(error).splitlines()[0]})") from None


def _check_limits(text: str) -> None:
    """A pass over the events, since building the values is what would exhaust the stack or the memory."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = expanded = 0
    event: Any
    for event in yaml.parse(text, _Loader):
        values += 1
        if isinstance(event, yaml.ScalarEvent):
            # A long string repeated costs as much as many values.
            sizes[event.anchor] = len(event.value) // 16
            values += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            expanded += sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=event.start_mark)
        if expanded > MAX_ALIAS_EXPANSION:
            problem = f"aliases expand to over {MAX_ALIAS_EXPANSION:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
