"""Writes a recording. Each frame is added whole, so the file opens whenever it is stopped."""

import gzip
import io
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.snapshot import Input, Snapshot
from ullage.recording import format
from ullage.recording.details import details, headroom_history
from ullage.recording.disclosure import disclosed
from ullage.recording.format import Drop, Header, Line, Moment, Put, Reading, encode
from ullage.sources.saving import save, writing
from ullage.sources.source import Source

EVERY = timedelta(seconds=5)
LONGEST = timedelta(days=1)
_DETAIL_SECONDS = 300
_RECORDS_A_LINE = 500


def usual_path(source: Source) -> Path:
    name = re.sub(r"[^\w.]+", "-", source.name, flags=re.ASCII).strip("-")[-60:]
    return Path(f"ullage-{name}-{source.now():%Y%m%d-%H%M%S}{format.SUFFIX}")


class Recorder:
    def __init__(self, source: Source, path: Path) -> None:
        """Fails at once if the file can't be made. It appears with its first frame."""
        self.path, self.frames = path, 0
        self.stopped = threading.Event()
        self._source, self._before = source, Snapshot()
        self._lines = self._records = 0
        if os.path.lexists(path):
            raise UllageError(f"{path}: is there already, and a recording replaces nothing")
        save(path, b"").unlink()

    def run(self, span: timedelta = timedelta(0), every: timedelta = EVERY) -> None:
        """A frame of what the source's store holds, and more until the span is over or `stopped` is set."""
        end, detailed = time.monotonic() + min(span, LONGEST).total_seconds(), time.monotonic()
        self._write(in_detail=True)
        last = not span
        while not last:
            left = end - time.monotonic()
            last = self.stopped.wait(min(left, every.total_seconds())) or left <= every.total_seconds()
            due = time.monotonic() > detailed + _DETAIL_SECONDS
            detailed = time.monotonic() if due else detailed
            self._write(in_detail=due or last)

    def _write(self, *, in_detail: bool) -> None:
        source = self._source
        snapshot, now = disclosed(source.store.snapshot()), source.now()
        moment = Moment(now, source.last_heard(), snapshot.feeds, snapshot.skipped)
        lines = chain[Header | Line](
            () if self.frames else [_header(source)],
            self._changes(snapshot),
            details(source, snapshot) if in_detail else (),
            () if self.frames else headroom_history(source, snapshot),
        )
        # Packed apart, so that whoever reads the moment has been through the checksum of all before it.
        frame = self._packed(lines) + self._packed([moment])
        if self._lines > format.MAX_LINES or self._records > format.MAX_RECORDS:
            raise UllageError(f"{self.path}: ends here, at the most that a recording can hold")
        if self.frames:
            with writing(self.path), self.path.open("ab") as file:
                file.write(frame)
        else:
            save(self.path, frame, private=True)
        self._before, self.frames = snapshot, self.frames + 1

    def _changes(self, snapshot: Snapshot) -> Iterator[Line]:
        for kind in Input:
            pairs = snapshot.index(kind).changes_since(self._before.index(kind))
            changes = [(old, new) for old, new in pairs if old != new]
            # By namespace, for the same file from the same snapshot. Within one, replicas stay side by side.
            records = sorted((new for _, new in changes if new), key=lambda record: record.namespace)
            self._records += len(changes)
            for at in range(0, len(records), _RECORDS_A_LINE):
                yield Put(kind, msgspec.Raw(encode(records[at : at + _RECORDS_A_LINE])))
            if gone := [old.key for old, new in changes if old and not new]:
                yield Drop(kind, gone)
        if (metrics := snapshot.metrics) is not self._before.metrics:
            yield Reading(replace(metrics, earlier=()) if metrics and self.frames else metrics)

    def _packed(self, lines: Iterable[Header | Line]) -> bytes:
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
            for line in lines:
                file.write(encode(line) + b"\n")
                self._lines += 1
        return packed.getvalue()


def _header(source: Source) -> Header:
    assumed = source.assumptions
    context = next((word.partition("=")[2] for word in source.kubectl if word.startswith("--context=")), "")
    return Header(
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
