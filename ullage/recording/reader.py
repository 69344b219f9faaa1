"""Reads a recording into frames that can be applied and taken back."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from types import GenericAlias
from typing import Any, NamedTuple

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.files.documents import GZIP_MAGIC
from ullage.model.metrics import Metrics
from ullage.model.placement import NO_AFFINITY
from ullage.model.pod import Pod, PodSpec
from ullage.model.record import Object
from ullage.model.resources import Amounts
from ullage.model.wire import interned, interned_labels
from ullage.recording import format
from ullage.recording.format import (
    DetailLine,
    DropLine,
    FrameEndLine,
    MetricsLine,
    PutLine,
    RecordingHeader,
    RecordingLine,
    RecordingSignature,
    decode,
    encode,
)
from ullage.registry import kinds_by_key
from ullage.sources.kinds import POD
from ullage.sources.store import Store

_SIGNATURE = f'{{"format":"{format.NAME}"'.encode()


class ObjectChange(NamedTuple):
    kind: str
    key: str
    old: Object | None
    new: Object | None


@dataclass(frozen=True, eq=False)
class CompressedMetrics:
    """An hour of every pod's usage would not fit in memory unpacked."""

    rest: Metrics
    pods: bytes

    def decompress(self) -> Metrics:
        return replace(self.rest, pods=decode(zlib.decompress(self.pods), dict[str, Amounts]))


class RecordedFrame(NamedTuple):
    moment: FrameEndLine
    changes: Sequence[ObjectChange]
    reading: CompressedMetrics | None
    details: list[DetailLine]


class RecordingFile(NamedTuple):
    header: RecordingHeader
    frames: Sequence[RecordedFrame]
    damage: str
    """Why it ends early, if it does."""


def is_recording(path: Path) -> bool:
    """A pipe is not looked into, since that would use it up."""
    with suppress(OSError, EOFError, ValueError, zlib.error):
        if path.is_file():
            with _opened(path) as file:
                return file.read(len(_SIGNATURE)) == _SIGNATURE
    return False


def read_recording(path: Path) -> RecordingFile:
    header, frames, flaw = None, list[RecordedFrame](), ""
    lines = _Lines(path)
    try:
        header = _header(path, next(iter(lines), b""))
        for frame in _frames(lines):
            if frames and frame[:3] == (frames[-1].moment, [], frames[-1].reading):
                frames[-1].details.extend(frame.details)
            else:
                frames.append(frame)
    except EOFError:
        flaw = "cut short"
    except (gzip.BadGzipFile, zlib.error, ValueError, TypeError, KeyError, RecursionError) as error:
        flaw = f"damaged at line {lines.count} ({error})"
    except OSError as error:
        raise UllageError(f"{path}: {error.strerror}") from None
    if not (header and frames):
        raise UllageError(f"{path}: the recording is {flaw or 'cut short'} before its first whole frame")
    return RecordingFile(header, frames, flaw)


def _opened(path: Path) -> BufferedIOBase:
    """Browsers and people unpack what they are sent."""
    with path.open("rb") as file:
        return gzip.open(path) if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC else path.open("rb")


class _Lines:
    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self._lines = self._read()

    def __iter__(self) -> Iterator[bytes]:
        return self._lines

    def _read(self) -> Iterator[bytes]:
        with _opened(self.path) as file:
            for line in iter(partial(file.readline, format.MAX_LINE_BYTES), b""):
                self.count += 1
                if len(line) == format.MAX_LINE_BYTES:
                    raise UllageError(f"{self.path}, line {self.count}: over {format.MAX_LINE_BYTES >> 20} MiB long")
                if self.count > format.MAX_LINES:
                    raise UllageError(f"{self.path}: over {format.MAX_LINES:,} lines")
                if not line.endswith(b"\n"):
                    raise EOFError
                yield line


def _header(path: Path, line: bytes) -> RecordingHeader:
    if (version := decode(line, RecordingSignature).version) != format.VERSION:
        raise UllageError(f"{path}: a recording of version {version}, and this release reads {format.VERSION}; upgrade")
    header: RecordingHeader = decode(line, RecordingHeader)
    return header


def _frames(lines: _Lines) -> Iterator[RecordedFrame]:
    known: dict[tuple[str, str], Object] = {}
    specs: dict[bytes, tuple[PodSpec, Amounts]] = {}
    readings, reading, records = Store(), None, 0
    changes, details, whole = list[ObjectChange](), list[DetailLine](), True
    for text in lines:
        line: RecordingLine = decode(text, RecordingLine)
        whole = isinstance(line, FrameEndLine)
        match line:
            case PutLine(kind):
                batch: list[Any] = decode(line.records, GenericAlias(list, kinds_by_key()[kind].record))
                for record in (_sharing(pod, specs) for pod in batch) if kind == POD else batch:
                    changes.append(ObjectChange(kind, record.key, known.get((kind, record.key)), record))
                    known[kind, record.key] = record
            case DropLine(kind, keys):
                changes += [ObjectChange(kind, key, known.pop((kind, key)), None) for key in keys]
            case MetricsLine(metrics):
                readings.set_metrics(metrics and replace(metrics, pods={}))  # It adds the readings before.
                rest = readings.snapshot().metrics
                reading = CompressedMetrics(rest, zlib.compress(encode(metrics.pods), 1)) if rest and metrics else None
            case FrameEndLine():
                yield RecordedFrame(line, changes, reading, details)
                records, changes, details = records + len(changes), [], []
            case _:
                details.append(line)
        if records + len(changes) > format.MAX_RECORDS:
            raise UllageError(f"{lines.path}: over {format.MAX_RECORDS:,} objects and changes")
    if not whole:
        raise EOFError


def _sharing(pod: Pod, specs: dict[bytes, tuple[PodSpec, Amounts]]) -> Pod:
    """Replicas share their parts again: that saves most of the memory, and lets the engine judge them once."""
    if (key := encode((pod.spec, pod.requests))) not in specs:
        plain = pod.spec.affinity == NO_AFFINITY
        specs[key] = replace(pod.spec, affinity=NO_AFFINITY) if plain else pod.spec, pod.requests
    spec, requests = specs[key]
    labels, annotations = interned_labels(dict(pod.labels)), interned_labels(dict(pod.annotations))
    names = {field: interned(getattr(pod, field)) for field in ("namespace", "node", "phase", "qos_class", "owners")}
    return replace(pod, spec=spec, requests=requests, labels=labels, annotations=annotations, **names)
