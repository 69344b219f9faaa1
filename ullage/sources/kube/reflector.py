"""Mirrors one kind into the store: list, then watch, and recover from whatever ends the watch."""

import random
import time
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.feed import Feed, State
from ullage.sources.decode.wire import Wire
from ullage.sources.kinds import Kind
from ullage.sources.kube.client import ApiClient, ApiError
from ullage.sources.kube.listing import latest_version, list_batches
from ullage.sources.pace import Pace
from ullage.sources.store import Store


class _Event(Wire):
    type: str
    object: msgspec.Raw


class _Identity(Wire):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class _Envelope(Wire):
    """The little that even an odd object has. An error has a code and a message instead."""

    metadata: _Identity = msgspec.field(default_factory=_Identity)
    code: object = None
    message: object = None


class Reflector:
    def __init__(self, api: ApiClient, store: Store, kind: Kind, own_namespace: str, pace: Pace) -> None:
        self._api, self._store, self._kind, self._pace = api, store, kind, pace
        self._own_namespace = own_namespace
        self._scope = ""
        self._version = ""
        """Where to resume the watch; empty when a list is needed."""
        self._from_cache = True
        self._heard: datetime | None = None
        """When the store was last known to be current; None while it holds no whole list."""

    def load(self) -> None:
        try:
            self._list()
            self._report_current()
        except UllageError as error:
            self._report_failure(error)

    def follow(self) -> None:
        retries, interrupted = self._pace.retries(), False
        while not self._api.closed.is_set():
            began = time.monotonic()
            try:
                if self._version and self._must_start_over(interrupted):
                    self._version = ""
                if not self._version:
                    self._list()
                self._watch()
                state, interrupted = State.CURRENT, False
            except UllageError as error:
                state, interrupted = self._report_failure(error), True
            if state in (State.ABSENT, State.FORBIDDEN):
                self._api.closed.wait(self._pace.recheck * random.uniform(0.8, 1.2))
            elif interrupted or time.monotonic() - began < self._pace.watch / 4:
                self._api.closed.wait(next(retries))  # A watch that ends at once is a failure too.
            else:
                retries = self._pace.retries()

    def _must_start_over(self, interrupted: bool) -> bool:
        if self._scope:
            try:
                latest_version(self._api, self._kind.path())
                return True  # Wider rights have been granted.
            except ApiError as error:
                if error.status != 403:
                    raise
        if not interrupted:
            return False
        # A cluster restored from a backup would leave a watch from the future open and silent.
        latest = latest_version(self._api, self._kind.path(self._scope))
        return not (latest.isdecimal() and self._version.isdecimal()) or int(latest) < int(self._version)

    def _list(self) -> None:
        try:
            self._list_in("")
        except ApiError as error:
            if error.status != 403:
                raise
            # Permission is checked before existence, so ask whether there is anything to be permitted.
            if self._kind.group and self._is_absent():
                raise ApiError(404, error.message) from None
            if not self._kind.namespaced:
                raise
            self._list_in(self._own_namespace)

    def _is_absent(self) -> bool:
        try:
            return f'"{self._kind.plural}"'.encode() not in self._api.get(self._kind.api_path)
        except ApiError as error:
            return error.status == 404

    def _list_in(self, scope: str) -> None:
        seen: set[str] = set()
        for batch in list_batches(self._api, self._kind.path(scope), from_cache=self._from_cache):
            # The cache gets one chance: if its long reply breaks, or a watch from it expires, pages follow.
            self._from_cache = False
            seen.update(self._put(batch.items))
            if self._heard is None:
                self._store.set_feed(self._kind.name, Feed(State.LOADING, clock.now(), expected=batch.expected))
        self._store.retain(self._kind.name, seen)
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
        seconds = max(1, round(self._pace.watch * random.uniform(0.75, 1.25)))
        query: dict[str, str | int] = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": seconds,
        }
        with self._api.stream(self._kind.path(self._scope), query, seconds + self._pace.grace) as chunks:
            self._heard = clock.now()
            self._report_current()
            for line in _lines(chunks):
                self._apply(line)
                self._heard = clock.now()

    def _apply(self, line: bytes) -> None:
        try:
            event = msgspec.json.decode(line, type=_Event)
        except msgspec.DecodeError:
            raise UllageError("the watch sent something that is not an event") from None
        envelope = _envelope(event.object)
        if event.type == "ERROR":
            self._version = ""
            raise ApiError(envelope.code if isinstance(envelope.code, int) else 500, str(envelope.message))
        if event.type == "DELETED":
            self._store.remove(self._kind.name, envelope.metadata.namespace, envelope.metadata.name)
        elif event.type != "BOOKMARK":
            self._put([event.object])
        self._version = envelope.metadata.resource_version or self._version

    def _report_current(self) -> None:
        problem = f"{self._kind.resource} in {self._scope} only; the rest needs list and watch cluster-wide"
        feed = Feed(State.CURRENT, clock.now(), problem if self._scope else "", self._scope)
        self._store.set_feed(self._kind.name, feed)

    def _report_failure(self, error: UllageError) -> State:
        status = error.status if isinstance(error, ApiError) else None
        resource, now = self._kind.resource, clock.now()
        listed = bool(self._version)
        if status in (403, 404, 410):
            self._version = ""
        if status == 404 and self._kind.group:
            feed = Feed(State.ABSENT, now, f"{resource} is not installed")
        elif status == 403 and "cannot impersonate" not in str(error):
            # A refused watch right after a list leaves that list worth showing; the next list decides.
            state, verbs = (State.STALE, "watch") if listed else (State.FORBIDDEN, "list and watch")
            feed = Feed(state, self._heard if listed else now, f"forbidden: needs {verbs} on {resource}", self._scope)
        elif self._heard:
            feed = Feed(State.STALE, self._heard, "catching up" if status == 410 else str(error), self._scope)
        else:
            feed = Feed(State.FAILED, now, str(error))
        self._store.set_feed(self._kind.name, feed)
        if not feed.has_data:
            self._store.retain(self._kind.name, ())
            self._heard = None
        return State.FORBIDDEN if status == 403 else feed.state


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
