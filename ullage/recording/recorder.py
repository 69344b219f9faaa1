"""Writes a recording. Each frame is added whole, so the file opens whenever it is stopped."""

import gzip
import io
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.files.saving import reporting_write_errors
from ullage.model.snapshot import Snapshot
from ullage.recording import format
from ullage.recording.details import detail_lines, headroom_history_lines
from ullage.recording.format import DropLine, FrameEndLine, MetricsLine, PutLine, RecordingHeader, RecordingLine, encode
from ullage.recording.redaction import redact_snapshot
from ullage.registry import all_inputs
from ullage.sources.source import Source

DEFAULT_FRAME_INTERVAL = timedelta(seconds=5)
MAX_DURATION = timedelta(days=1)
_DETAIL_SECONDS = 300
_RECORDS_A_LINE = 500


def default_recording_path(source: Source) -> Path:
    name = re.sub(r"[^\w.]+", "-", source.name, flags=re.ASCII).strip("-")[-60:]
    return Path(f"ullage-{name}-{source.now():%Y%m%d-%H%M%S}{format.SUFFIX}")


class Recorder:
    def __init__(self, source: Source, path: Path) -> None:
        """Fails at once if the file can't be made. Call `close` afterwards."""
        self.path, self.frames = path, 0
        self.stopped = threading.Event()
        self._source, self._before = source, Snapshot()
        self._lines = self._records = 0
        self._lock = threading.Lock()
        if os.path.lexists(path):
            raise UllageError(f"{path}: is there already, and a recording replaces nothing")
        with reporting_write_errors(path):
            self._file = os.fdopen(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb")

    def run(self, span: timedelta = timedelta(0), every: timedelta = DEFAULT_FRAME_INTERVAL) -> None:
        """A frame of what the source's store holds, and more until the span is over or `stopped` is set."""
        end, detailed = time.monotonic() + min(span, MAX_DURATION).total_seconds(), time.monotonic()
        self._frame(in_detail=True)
        last = not span
        while not last:
            left = end - time.monotonic()
            last = self.stopped.wait(min(left, every.total_seconds())) or left <= every.total_seconds()
            due = time.monotonic() > detailed + _DETAIL_SECONDS
            detailed = time.monotonic() if due else detailed
            self._frame(in_detail=due or last)

    def close(self) -> None:
        """From any thread. What is written stays, and a file with no frame goes."""
        with self._lock, suppress(OSError):
            self.stopped.set()
            if not (self.frames or self._file.closed):
                self.path.unlink()
            self._file.close()

    def _frame(self, *, in_detail: bool) -> None:
        """The details are slow to come, so they follow as a part of their own, which repeats the moment."""
        source, first = self._source, not self.frames
        snapshot = redact_snapshot(source.store.snapshot())
        moment = FrameEndLine(source.now(), source.last_heard(), snapshot.sync_statuses, snapshot.skipped)
        self._add(
            chain[RecordingHeader | RecordingLine]([_header(source)] * first, self._changes(snapshot)), moment, frames=1
        )
        self._before = snapshot
        if in_detail and not self._file.closed:
            self._add(detail_lines(source, snapshot), moment)
        if first and not self._file.closed:
            self._add(headroom_history_lines(source, snapshot), moment)

    def _add(self, lines: Iterable[RecordingHeader | RecordingLine], moment: FrameEndLine, frames: int = 0) -> None:
        # Packed apart, so that whoever reads the moment has been through the checksum of all before it.
        part = self._packed(lines) + self._packed([moment])
        with self._lock, reporting_write_errors(self.path):
            if not self._file.closed:
                self._file.write(part)
                self._file.flush()
                self.frames += frames

    def _changes(self, snapshot: Snapshot) -> Iterator[RecordingLine]:
        for kind in all_inputs():
            pairs = snapshot.index(kind).changes_since(self._before.index(kind))
            changes = [(old, new) for old, new in pairs if old != new]
            # By namespace, for the same file from the same snapshot. Within one, replicas stay side by side.
            records = sorted((new for _, new in changes if new), key=lambda record: record.namespace)
            self._records += len(changes)
            for at in range(0, len(records), _RECORDS_A_LINE):
                yield PutLine(kind, msgspec.Raw(encode(records[at : at + _RECORDS_A_LINE])))
            if gone := [old.key for old, new in changes if old and not new]:
                yield DropLine(kind, gone)
        if (metrics := snapshot.metrics) is not self._before.metrics:
            yield MetricsLine(replace(metrics, earlier=()) if metrics and self.frames else metrics)

    def _packed(self, lines: Iterable[RecordingHeader | RecordingLine]) -> bytes:
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
            for line in lines:
                size, self._lines = file.write(encode(line) + b"\n"), self._lines + 1
                if (
                    size >= format.MAX_LINE_BYTES
                    or self._lines > format.MAX_LINES
                    or self._records > format.MAX_RECORDS
                ):
                    raise UllageError(f"{self.path}: ends here, at the most that a recording can hold")
        return packed.getvalue()


def _header(source: Source) -> RecordingHeader:
    assumed = source.assumptions
    context = next((word.partition("=")[2] for word in source.kubectl if word.startswith("--context=")), "")
    return RecordingHeader(
        format.NAME,
        format.VERSION,
        source.name,
        source.address,
        source.namespace,
        context,
        assumed.throttler,
        assumed.packing,
        assumed.schedulers,
    )
