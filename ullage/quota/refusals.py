"""Workloads whose pods are refused. A refused pod never exists, so its owner is the only witness."""

import re
from datetime import datetime, timedelta

from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.snapshot import WORKLOAD_INPUTS, Input, Snapshot
from ullage.model.workload import Event, Workload
from ullage.quota.aaq.setup import managed_name

_RECENT = timedelta(minutes=20)
"""Controllers retry at least this often, so an older event is of a refusal that has ended."""
_PREAMBLE = re.compile(r'^.*?(?:pods? "[^"]*" is (?:forbidden|invalid): |Error creating: )(?!pods? ")', re.I | re.S)
_QUOTA_NAME = re.compile(r"(?:exceeded|failed|status unknown for) quota: ([^,:]+)")


class Refused(Record, frozen=True):
    namespace: str
    name: str
    """As people know it: a Deployment's, not its ReplicaSet's."""
    message: str
    since: datetime | None
    witness: Workload | Event

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def kind(self) -> str:
        return self.witness.known_as[0] if isinstance(self.witness, Workload) else self.witness.subject_kind

    @property
    def missing(self) -> int | None:
        return self.witness.missing if isinstance(self.witness, Workload) else None

    @property
    def template(self) -> Pod | None:
        return self.witness.template if isinstance(self.witness, Workload) else None

    @property
    def is_for_pod_quota(self) -> bool:
        """And not for a claim's, say: the message of that keeps its preamble."""
        return bool(_QUOTA_NAME.match(self.message))

    def is_by(self, quota: Quota) -> bool:
        named = _QUOTA_NAME.search(self.message)
        own_name = managed_name(quota) if quota.is_aaq else quota.name
        return named is not None and (self.namespace, named[1]) == (quota.namespace, own_name)


def refused_workloads(snapshot: Snapshot, now: datetime) -> list[Refused]:
    """By key. An event outlives its cause, so it counts only while its workload still lacks pods."""
    found: dict[tuple[str, str, str], Refused] = {}
    events: list[Event] = [event for event in snapshot.index(Input.EVENTS) if event.reason == "FailedCreate"]
    for event in sorted(events, key=lambda event: event.last_seen or now):
        kind = next((kind for kind in WORKLOAD_INPUTS if kind == event.subject_kind), None)
        workload = snapshot.index(kind).get(event.namespace, event.subject) if kind else None
        visible = kind and snapshot.feed(kind).has_data and snapshot.feed(kind).covers(event.namespace)
        lacking = workload.missing if workload else not visible
        if lacking and now - (event.last_seen or now) <= _RECENT:
            name = workload.known_as[1] if workload else event.subject
            refused = Refused(event.namespace, name, _cause(event.message), event.first_seen, workload or event)
            found[event.subject_kind, event.namespace, event.subject] = refused
    for workload in snapshot.index(Input.REPLICA_SETS):
        if (failure := workload.failure) and workload.missing and failure.reason == "FailedCreate":
            key = (workload.kind, workload.namespace, workload.name)
            # The condition keeps the first refusal's message; an event has the latest.
            message = found[key].message if key in found else _cause(failure.message)
            found[key] = Refused(
                workload.namespace, workload.known_as[1], message, failure.last_transition_time, workload
            )
    return sorted(found.values(), key=lambda refused: refused.key)


def _cause(message: str) -> str:
    return _PREAMBLE.sub("", message, count=1)
