"""Workloads whose pods are refused. A refused pod never exists, so its owner is the only witness."""

import re
from datetime import datetime, timedelta

from ullage import compat
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Event, Workload
from ullage.quota.aaq.setup import managed_quota_name
from ullage.sources.kinds import EVENT, REPLICA_SET, WORKLOAD_KINDS

_RECENT = timedelta(minutes=20)
"""Controllers retry at least this often, so an older event is of a refusal that has ended."""
_PREAMBLE = re.compile(r'^.*?(?:pods? "[^"]*" is (?:forbidden|invalid): |Error creating: )(?!pods? ")', re.I | re.S)
_QUOTA_NAME = re.compile(r"(?:exceeded|failed|status unknown for) quota: ([^,:]+)")


class FailedCreate(Record, frozen=True):
    namespace: str
    name: str
    """As people know it: a Deployment's, not its ReplicaSet's."""
    message: str
    since: datetime | None
    reported_by: Workload | Event

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def kind(self) -> str:
        return self.reported_by.known_as[0] if isinstance(self.reported_by, Workload) else self.reported_by.subject_kind

    @property
    def missing(self) -> int | None:
        return self.reported_by.missing if isinstance(self.reported_by, Workload) else None

    @property
    def template(self) -> Pod | None:
        return self.reported_by.template if isinstance(self.reported_by, Workload) else None

    @property
    def is_for_pod_quota(self) -> bool:
        """And not for a claim's, say: the message of that keeps its preamble."""
        return bool(_QUOTA_NAME.match(self.message))

    def is_caused_by(self, quota: Quota) -> bool:
        named = _QUOTA_NAME.search(self.message)
        own_name = managed_quota_name(quota) if quota.is_aaq else quota.name
        return named is not None and (self.namespace, named[1]) == (quota.namespace, own_name)


def failed_creates(snapshot: Snapshot, now: datetime) -> list[FailedCreate]:
    """By key. An event outlives its cause, so it counts only while its workload still lacks pods."""
    found: dict[tuple[str, str, str], FailedCreate] = {}
    events: list[Event] = [event for event in snapshot.index(EVENT) if event.reason == "FailedCreate"]
    for event in sorted(events, key=lambda event: event.last_seen or now):
        kind = next((kind for kind in WORKLOAD_KINDS if kind == event.subject_kind), None)
        workload = snapshot.index(kind).get(event.namespace, event.subject) if kind else None
        visible = kind and snapshot.sync_status(kind).has_data and snapshot.sync_status(kind).covers(event.namespace)
        lacking = workload.missing if workload else not visible
        if lacking and now - (event.last_seen or now) <= _RECENT:
            name = workload.known_as[1] if workload else event.subject
            refused = FailedCreate(event.namespace, name, _cause(event.message), event.first_seen, workload or event)
            found[event.subject_kind, event.namespace, event.subject] = refused
    for workload in snapshot.index(REPLICA_SET):
        if (failure := workload.failure) and workload.missing and failure.reason == "FailedCreate":
            key = (workload.kind, workload.namespace, workload.name)
            # The condition keeps the first refusal's message; an event has the latest.
            message = found[key].message if key in found else _cause(failure.message)
            found[key] = FailedCreate(
                workload.namespace, workload.known_as[1], message, failure.last_transition_time, workload
            )
    return sorted(found.values(), key=lambda refused: refused.key)


def _cause(message: str) -> str:
    return _PREAMBLE.sub("", message, count=1)


# Names from the first release.
Refused = FailedCreate
compat.keep_old_attributes(FailedCreate, witness="reported_by", is_by="is_caused_by")
