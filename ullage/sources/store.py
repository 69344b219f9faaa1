"""The one place where the cluster's state changes. Any thread may write; readers get immutable snapshots."""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from typing import Generic, TypeVar, cast

from msgspec.structs import replace

from ullage.model.metrics import Metrics
from ullage.model.pod import Pod
from ullage.model.record import Object
from ullage.model.snapshot import Index, Snapshot
from ullage.model.sync_status import SyncState, SyncStatus

T = TypeVar("T")

_READINGS_KEPT = 60


class _Draft(Generic[T]):
    """An index being edited. A group is copied the first time that it changes after being published."""

    def __init__(self, start: Index[T] | None = None) -> None:
        self._published: Index[T] = start if start is not None else Index()
        self.groups = cast(dict[str, dict[str, T]], dict(self._published.groups))
        self._edited: set[str] = set()

    def get(self, group: str, name: str) -> T | None:
        members = self.groups.get(group)
        return members.get(name) if members else None

    def put(self, group: str, name: str, value: T) -> None:
        self._editable(group)[name] = value

    def drop(self, group: str, name: str) -> None:
        members = self._editable(group)
        del members[name]
        if not members:
            del self.groups[group]

    def _editable(self, group: str) -> dict[str, T]:
        if group not in self._edited or group not in self.groups:
            self._edited.add(group)
            self.groups[group] = dict(self.groups.get(group, ()))
        return self.groups[group]

    def publish(self) -> Index[T]:
        if self._edited:
            self._published = Index(dict(self.groups))
            self._edited.clear()
        return self._published


class Store:
    """Collects changes until someone asks for a snapshot, so a burst of events costs one."""

    def __init__(self, start: Snapshot | None = None) -> None:
        """One that starts from a snapshot is a fork of it: the two share all that is not changed."""
        self._lock = threading.Condition()
        self._deferred_until = 0.0
        self.restore(start or Snapshot())

    def restore(self, start: Snapshot) -> None:
        with self._lock:
            self._objects = defaultdict[str, _Draft[Object]](
                _Draft, {kind: _Draft(index) for kind, index in start.objects.items()}
            )
            self._skipped = _Draft(Index({str(kind): odd for kind, odd in start.skipped.items()}))
            self._by_node = _Draft(start.by_node)
            self._feeds = dict(start.sync_statuses)
            self._metrics = start.metrics
            self._latest: Snapshot | None = None
            self._lock.notify_all()

    def snapshot(self) -> Snapshot:
        """The very same object for as long as nothing changes."""
        with self._lock:
            if self._latest is None:
                self._latest = Snapshot(
                    objects={kind: draft.publish() for kind, draft in self._objects.items()},
                    by_node=self._by_node.publish(),
                    sync_statuses=dict(self._feeds),
                    skipped=dict(self._skipped.publish().groups),
                    metrics=self._metrics,
                )
            return self._latest

    def changed_since(self, snapshot: Snapshot) -> bool:
        """Takes no lock, so the UI thread may ask."""
        return self._latest is not snapshot

    def wait_for(self, kinds: Collection[str]) -> None:
        """Until each has loaded, or is known not to."""
        with self._lock:
            self._lock.wait_for(
                lambda: all(k in self._feeds and self._feeds[k].state is not SyncState.LOADING for k in kinds)
            )

    def defer_writes(self, seconds: float) -> None:
        self._deferred_until = time.monotonic() + seconds

    def put(self, kind: str, records: Iterable[Object]) -> None:
        if (pause := self._deferred_until - time.monotonic()) > 0:
            time.sleep(pause)
        with self._lock:
            for record in records:
                self._replace(kind, record.namespace, record.name, record)

    def remove(self, kind: str, namespace: str, name: str) -> None:
        with self._lock:
            self._replace(kind, namespace, name, None)

    def skip(self, kind: str, namespace: str, name: str, reason: str) -> None:
        """Count an object that can't be read, and forget what it said before."""
        with self._lock:
            self._replace(kind, namespace, name, None)
            self._skipped.put(kind, f"{namespace}/{name}", reason)
            self._latest = None

    def retain(self, kind: str, keys: Container[str]) -> None:
        """Forget the objects that a fresh list no longer has."""
        snapshot = self.snapshot()
        known = [record.key for record in snapshot.objects.get(kind, ())]
        for key in (*known, *snapshot.skipped.get(kind, ())):
            if key not in keys:
                self.remove(kind, *key.split("/", 1))

    def set_sync_status(self, source: str, feed: SyncStatus) -> None:
        """`since` only moves when the state does, except that stale data may be replaced by newer."""
        with self._lock:
            before = self._feeds.get(source)
            if before and before.state is feed.state is not SyncState.STALE:
                feed = replace(feed, since=before.since)
            if feed != before:
                self._feeds[source] = feed
                self._latest = None
                self._lock.notify_all()

    def set_metrics(self, metrics: Metrics | None) -> None:
        with self._lock:
            before = self._metrics
            if metrics is before:
                return
            if metrics and before and before.source == metrics.source:
                metrics = replace(metrics, earlier=(*before.earlier, (before.taken, before.nodes))[-_READINGS_KEPT:])
            self._metrics, self._latest = metrics, None

    def _replace(self, kind: str, namespace: str, name: str, new: Object | None) -> None:
        if kind in self._skipped.groups and self._skipped.get(kind, key := f"{namespace}/{name}"):
            self._skipped.drop(kind, key)
            self._latest = None
        draft = self._objects[kind]
        old = draft.get(namespace, name)
        if old == new:
            return
        self._latest = None
        if new is None:
            draft.drop(namespace, name)
        else:
            draft.put(namespace, name, new)
        if isinstance(old, Pod) and not old.finished:
            self._by_node.drop(old.node, old.key)
        if isinstance(new, Pod) and not new.finished:
            self._by_node.put(new.node, new.key, new)
