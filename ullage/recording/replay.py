"""A recording in place of a cluster."""

import re
import threading
import time
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from ullage.errors import UllageError
from ullage.model.assumptions import Assumptions
from ullage.model.metrics import GaugeSample, UsageHistory
from ullage.model.quota import Quota
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_age
from ullage.model.workload import Event
from ullage.recording.format import (
    AgentLogLine,
    CaelusGaugesLine,
    DetailLine,
    EventsLine,
    NodeHistoryLine,
    QuotaHistoryLine,
    ReclaimPoolLine,
    quota_subject,
)
from ullage.recording.reader import ObjectChange, read_recording
from ullage.sources.kinds import POD
from ullage.sources.source import NodeSampler, ReclaimPools, Source
from ullage.sources.store import Store

D = TypeVar("D", bound=DetailLine)

TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?(?: ?UTC|Z)?")
_TICK_SECONDS = 0.25
_DETAILS_LAST = timedelta(minutes=6)
_GAP = timedelta(minutes=1)
_LEFT_OUT = "not in the recording"


class Recording(Source):
    """`load` gives the last frame and `follow` plays from the first, unless `at`, a time or a time of day, is given."""

    def __init__(self, path: str | Path, at: datetime | str | None = None) -> None:
        header, self._frames, flaw = read_recording(Path(path))
        super().__init__(header.name, header.address)
        self.namespace = header.namespace
        self.kubectl = ("kubectl", *[f"--context={header.context}"] * bool(header.context))
        self.assumptions = Assumptions(header.throttler, packing=header.packing, schedulers=header.schedulers)
        self.times = sorted(frame.moment.at for frame in self._frames)  # Even if the clock was set back meanwhile.
        first, last = self.times[0], self.times[-1]
        at = self.time_of(at) if isinstance(at, str) else at
        # Times are shown to the second, and one that is typed back should mean the frame that it was shown for.
        at = at and next((time for time in reversed(self.times) if time.replace(microsecond=0) == at), at)
        if at and not first <= at <= last:
            raise UllageError(f"{path}: runs from {first:%Y-%m-%dT%H:%M:%SZ} to {last:%Y-%m-%dT%H:%M:%SZ}")
        self.playing = False
        self._pinned, self._at, self._shown = at is not None, at or last, -1
        caveats = [f"{path} is {flaw}; its last whole frame is of {last:%H:%M:%S %Z}"] * bool(flaw)
        caveats += [f"the last frame before that time is {format_age(self.lag)} old"] * self.is_in_a_gap
        self.caveat = "; ".join(caveats)
        self._objects, self._moved, self._stopped = Store(), threading.Event(), False

    def load(self, inputs: Collection[str] | None = None) -> Snapshot:
        self._show(self.frame)
        return self.store.snapshot()

    def follow(self) -> None:
        if not self._pinned:
            self._at, self.playing = self.times[0], len(self.times) > 1
        threading.Thread(target=self._play, name="replay", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    @property
    def frame(self) -> int:
        return bisect_right(self.times, self._at) - 1

    @property
    def lag(self) -> timedelta:
        return self._at - self.times[self.frame]

    @property
    def is_in_a_gap(self) -> bool:
        """As where the recorder's machine slept."""
        return self.lag > _GAP

    def time_of(self, text: str) -> datetime:
        """A time of day in UTC, such as 03:10 or 03:10:30, on the day that puts it nearest."""
        if not (found := TIME_OF_DAY.fullmatch(text.strip())):
            raise UllageError(f"{text[:40]!r} is not a time of day such as 03:10:30")
        hour, minute, second = (int(part or 0) for part in found.groups())
        middle = self.times[0] + (self.times[-1] - self.times[0]) / 2
        moment = middle.replace(hour=hour, minute=minute, second=second, microsecond=0)
        return min((moment + timedelta(days) for days in (-1, 0, 1)), key=lambda one: abs(one - middle))

    def turns(self) -> Iterator[tuple[datetime, str]]:
        """The start, the end, and where sight of the pods was lost or regained."""
        feeds = [frame.moment.feeds.get(POD) for frame in self._frames]
        yield self.times[0], "the start"
        for at, (before, after) in zip(self.times[1:], pairwise(feeds), strict=True):
            if before and after and before.state is not after.state:
                yield at, f"pods {after.state}" + f": {after.problem}" * bool(after.problem)
        yield self.times[-1], "the end"

    def seek(self, to: datetime) -> None:
        """Returns at once."""
        self._at = max(self.times[0], min(to, self.times[-1]))
        self._moved.set()

    def now(self) -> datetime:
        return self._at

    def last_heard(self) -> datetime | None:
        return self._frames[self.frame].moment.heard

    def pod_documents(self, namespace: str) -> Mapping[str, bytes]:
        raise UllageError(f"whole pods are {_LEFT_OUT}")

    def events(self, namespace: str, subject: str) -> list[Event]:
        if found := self._recent(EventsLine, f"{namespace}/{subject}"):
            return list(found.events)
        raise UllageError(_LEFT_OUT)

    def caelus_gauges(self, node: str) -> Sequence[GaugeSample]:
        metrics, found = self.store.snapshot().metrics, self._recent(CaelusGaugesLine, node)
        if metrics and node in metrics.caelus and not found:
            raise UllageError(f"this node's figures from Caelus are {_LEFT_OUT}")
        return found.gauges if found else []

    def history(self, node: str) -> UsageHistory | None:
        return found.history if (found := self._recent(NodeHistoryLine, node)) else super().history(node)

    def quota_history(self, quota: Quota) -> UsageHistory | None:
        if found := self._recent(QuotaHistoryLine, quota_subject(quota)):
            return found.history
        raise UllageError(_LEFT_OUT)

    def log(self, namespace: str, pod: str, container: str, span: timedelta) -> Iterator[bytes]:
        if not (found := self._first_details(AgentLogLine).get(f"{namespace}/{pod}")):
            raise UllageError(f"the log is {_LEFT_OUT}")
        return (f"{at.isoformat()} {text}\n".encode() for at, text in found.ticks if at >= self.times[0] - span)

    def reclaim_pools(self, span: timedelta, step: int, choose: NodeSampler) -> ReclaimPools:
        if not (pools := self._first_details(ReclaimPoolLine)):
            raise UllageError(f"the estimate is {_LEFT_OUT}")
        start = (self.times[0] - span).timestamp()
        chosen = {node: {at: size for at, size in pools[node].cores.items() if at >= start} for node in choose(pools)}
        return {node: cores for node, cores in chosen.items() if cores}, next(iter(pools.values())).fleet

    def _first_details(self, shape: type[D]) -> dict[str, D]:
        return {detail.subject: detail for detail in self._frames[0].details if isinstance(detail, shape)}

    def _recent(self, shape: type[D], subject: str) -> D | None:
        frames = self._frames[bisect_right(self.times, self._at - self.lag - _DETAILS_LAST) : self.frame + 1]
        details = (detail for frame in reversed(frames) for detail in frame.details)
        return next((detail for detail in details if isinstance(detail, shape) and detail.subject == subject), None)

    def _play(self) -> None:
        while not self._stopped:
            self.load()
            began = time.monotonic()
            if not self._moved.wait(_TICK_SECONDS) and self.playing:
                self._at = min(self._at + timedelta(seconds=time.monotonic() - began), self.times[-1])
                self.playing = self._at < self.times[-1]
            self._moved.clear()

    def _show(self, wanted: int) -> None:
        shown = self._shown
        if wanted == shown:
            return
        for frame in self._frames[shown + 1 : wanted + 1]:
            for change in frame.changes:
                self._apply(change)
        for frame in reversed(self._frames[wanted + 1 : shown + 1]):
            for change in reversed(frame.changes):
                self._apply(change._replace(new=change.old))
        moment, _, reading, _ = self._frames[wanted]
        same = shown >= 0 and reading is self._frames[shown].reading
        metrics = self.store.snapshot().metrics if same else reading.decompress() if reading else None
        self.store.restore(
            replace(self._objects.snapshot(), sync_statuses=moment.feeds, skipped=moment.skipped, metrics=metrics)
        )
        self._shown = wanted

    def _apply(self, change: ObjectChange) -> None:
        if change.new:
            self._objects.put(change.kind, [change.new])
        else:
            self._objects.remove(change.kind, *change.key.split("/", 1))
