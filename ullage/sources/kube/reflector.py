"""Mirrors one kind into the store: list, then watch, and recover from whatever ends the watch."""

import random
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.wire import WireStruct
from ullage.sources.intervals import Intervals
from ullage.sources.kube.client import ApiClient, ApiError, http_status
from ullage.sources.kube.listing import WatchCachePolicy, latest_resource_version, list_batches
from ullage.sources.kube.scope import read_in_widest_scope
from ullage.sources.kube.sync_status import status_after_error, status_when_synced
from ullage.sources.store import Store

_DECODING = threading.Lock()
"""Lists take turns. Side by side they would be no faster, and a key would wait behind each."""


class _Event(WireStruct):
    type: str
    object: msgspec.Raw


class _Identity(WireStruct):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class _Envelope(WireStruct):
    """The little that even an odd object has. An error has a code and a message instead."""

    metadata: _Identity = msgspec.field(default_factory=_Identity)
    code: object = None
    message: object = None


class _EndsAtOnceError(UllageError):
    pass


class Reflector:
    def __init__(self, api: ApiClient, store: Store, kind: Kind[Object], own_namespace: str, pace: Intervals) -> None:
        self._api, self._store, self._kind, self._pace = api, store, kind, pace
        self._own_namespace = own_namespace
        self._scope = ""
        self._version = ""
        """Where to resume the watch; empty when a list is needed."""
        self._cache = WatchCachePolicy.IF_LARGE
        self._heard: datetime | None = None
        """When the store was last known to be current; None while it holds no whole list."""
        self._empty_watches = 0
        """How many in a row have ended at once, with nothing."""

    def load(self) -> None:
        try:
            self._list()
            self._report_current()
        except UllageError as error:
            self._fail(error)

    def follow(self) -> None:
        retries, interrupted = self._pace.backoff(), False
        if self._kind.group:
            self._cache = (
                WatchCachePolicy.ALWAYS
            )  # A custom resource is far dearer to read from etcd, and a watch follows.
        while not self._api.closed.is_set():
            began, pause = time.monotonic(), 0.0
            try:
                if not self._version or self._must_start_over(interrupted):
                    self._list()
                self._watch()
                interrupted = False
            except UllageError as error:
                interrupted, pause = True, self._fail(error)
            if interrupted or self._was_brief(began):
                self._api.closed.wait(max(pause, next(retries)))
            else:
                retries = self._pace.backoff()

    def _was_brief(self, began: float) -> bool:
        return time.monotonic() - began < self._pace.watch / 4

    def _must_start_over(self, interrupted: bool) -> bool:
        if self._scope:
            try:
                latest_resource_version(self._api, self._kind.path())
                return True  # Wider rights have been granted.
            except ApiError as error:
                if error.status != 403:
                    raise
        if not interrupted:
            return False
        # A cluster restored from a backup would leave a watch from the future open and silent.
        latest = latest_resource_version(self._api, self._kind.path(self._scope))
        return not (latest.isdecimal() and self._version.isdecimal()) or int(latest) < int(self._version)

    def _list(self) -> None:
        self._version = ""
        read_in_widest_scope(self._api, self._kind, self._own_namespace, self._list_in)

    def _list_in(self, scope: str) -> None:
        name, seen = self._kind.name, set()
        for batch in list_batches(self._api, self._kind.path(scope), self._kind.query, self._cache):
            # The cache gets one chance: if its long reply breaks, or a watch from it expires, pages follow.
            self._cache = WatchCachePolicy.NEVER
            with _DECODING:
                seen.update(self._put(batch.items))
            if self._heard is None:
                self._store.set_sync_status(name, SyncStatus(SyncState.LOADING, clock.now(), expected=batch.expected))
        if scope and not self._scope:
            # Before the other namespaces go, or for a moment their nodes would look empty.
            self._store.set_sync_status(name, status_when_synced(self._kind, scope))
        self._store.retain(name, seen)
        self._scope, self._version, self._heard = scope, batch.version, clock.now()

    def _put(self, documents: Iterable[msgspec.Raw]) -> list[str]:
        records, odd = [], []
        for document in documents:
            try:
                records.append(self._kind.decode(document))
            except (ValueError, RecursionError) as error:
                identity = _envelope(document).metadata
                self._store.skip(self._kind.name, identity.namespace, identity.name, str(error))
                odd.append(f"{identity.namespace}/{identity.name}")
        self._store.put(self._kind.name, records)
        return [record.key for record in records] + odd

    def _watch(self) -> None:
        began, seconds = time.monotonic(), max(1, round(self._pace.watch * random.uniform(0.75, 1.25)))
        query: dict[str, str | int] = {
            **self._kind.query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": seconds,
        }
        with self._api.stream(self._kind.path(self._scope), query, seconds + self._pace.grace) as chunks:
            if not self._empty_watches:
                self._report_current()
            self._empty_watches += 1  # Until it proves otherwise.
            for line in _lines(chunks):
                self._apply(line)
                self._confirm()
        if not self._was_brief(began):
            self._confirm()
        elif self._empty_watches > 1:
            raise _EndsAtOnceError("every watch ends at once; is a proxy in the way?")

    def _confirm(self) -> None:
        """Headers alone prove nothing: an expired version is refused inside a reply that began well."""
        self._heard = clock.now()
        if self._empty_watches:
            self._empty_watches = 0
            self._report_current()

    def _apply(self, line: bytes) -> None:
        try:
            event = msgspec.json.decode(line, type=_Event)
        except msgspec.DecodeError:
            raise UllageError("the watch sent something that is not an event") from None
        envelope = _envelope(event.object)
        if event.type == "ERROR":
            raise ApiError(envelope.code if isinstance(envelope.code, int) else 500, str(envelope.message))
        if event.type == "DELETED":
            self._store.remove(self._kind.name, envelope.metadata.namespace, envelope.metadata.name)
        elif event.type != "BOOKMARK":
            self._put([event.object])
        self._version = envelope.metadata.resource_version or self._version

    def _report_current(self) -> None:
        self._store.set_sync_status(self._kind.name, status_when_synced(self._kind, self._scope))

    def _fail(self, error: UllageError) -> float:
        """Gives the least time to wait before trying again."""
        if self._api.closed.is_set():
            return 0  # That is our doing, and no outage.
        status, listed = http_status(error), bool(self._version)
        feed = status_after_error(error, self._kind, self._heard, self._scope, listed=listed)
        self._store.set_sync_status(self._kind.name, feed)
        if status in (403, 404, 410):
            self._version = ""
        if not isinstance(error, _EndsAtOnceError):
            self._empty_watches = 0
        if not feed.has_data:
            self._store.retain(self._kind.name, ())
            self._heard = None
        if status == 403 or feed.state is SyncState.ABSENT:
            return self._pace.recheck * random.uniform(0.8, 1.2)
        return error.retry_after if isinstance(error, ApiError) else 0


def _envelope(document: msgspec.Raw) -> _Envelope:
    try:
        return msgspec.json.decode(document, type=_Envelope)
    except (ValueError, RecursionError):
        return _Envelope()


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)
