"""Finds the events that describe an object as it is now. An event outlives its cause by an hour or more."""

from collections import defaultdict
from datetime import datetime, timedelta

from ullage.model.pod import Pod
from ullage.model.record import Object
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState
from ullage.model.workload import Event
from ullage.sources.event_filter import may_be_evidence
from ullage.sources.kinds import EVENT

_MAX_AGE = timedelta(minutes=20)
"""Controllers and autoscalers repeat an event at least this often while its cause lasts."""
_MAX_AGE_FROM_KUBELET = timedelta(minutes=8)
"""The kubelet retries all the time, and its rate limit still lets one event through every five minutes."""
_REPORTED_ONCE = "Multi-Attach error"
"""The attach controller says this once, however long the volume stays on the other node."""
_HOW_TO_DUMP = "add `events` to the kinds that you dump"


class CurrentEvents:
    """The events of one snapshot that can be evidence and are recent. A namespace is indexed when first asked for."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self._snapshot = snapshot
        self._now = now
        self._by_namespace: dict[str, dict[tuple[str, str], list[Event]]] = {}

    def about(self, namespace: str, kind: str, name: str, record: Object | None = None) -> list[Event]:
        """Return the last event of each reason, the latest first. `record` rules out those of an earlier namesake."""
        latest: dict[tuple[str, str], Event] = {}
        for event in self._index(namespace).get((kind, name), ()):
            if record is None or not _is_about_predecessor(event, record):
                latest.setdefault((event.reporter, event.reason), event)
        return list(latest.values())

    def why_unknown(self, namespace: str) -> str:
        """Return why the events of a namespace are not known, and what to do. It is empty if they are known."""
        status = self._snapshot.sync_status(EVENT)
        if status.state is SyncState.ABSENT:
            return f"{status.problem}; {_HOW_TO_DUMP}"
        if status.state is SyncState.LOADING:
            return "events have not loaded"
        return "" if status.covers(namespace) else status.problem

    def _index(self, namespace: str) -> dict[tuple[str, str], list[Event]]:
        if namespace not in self._by_namespace:
            events = filter(self._is_current, self._snapshot.index(EVENT).group(namespace).values())
            by_subject = defaultdict(list)
            for event in sorted(events, key=lambda event: (event.last_seen or self._now, event.name), reverse=True):
                by_subject[event.subject_kind, event.subject].append(event)
            self._by_namespace[namespace] = by_subject
        return self._by_namespace[namespace]

    def _is_current(self, event: Event) -> bool:
        max_age = _MAX_AGE_FROM_KUBELET if event.reporter == "kubelet" else _MAX_AGE
        is_recent = self._now - (event.last_seen or self._now) <= max_age
        return may_be_evidence(event) and (is_recent or event.message.startswith(_REPORTED_ONCE))


def _is_about_predecessor(event: Event, record: Object) -> bool:
    if isinstance(record, Pod) and record.uid and event.subject_uid:
        return event.subject_uid != record.uid
    return bool(event.last_seen and record.created and event.last_seen < record.created)


def no_events_note(snapshot: Snapshot) -> list[str]:
    """Return a sentence for `not evaluated` if a real cluster was dumped without its events, and otherwise none."""
    status = snapshot.sync_status(EVENT)
    # Objects that were written by hand have no UID, and never had events.
    if status.state is not SyncState.ABSENT or not any(pod.uid for pod in snapshot.pods):
        return []
    return [f"causes that only events report: {status.problem}; {_HOW_TO_DUMP}"]
