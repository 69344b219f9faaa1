from datetime import datetime

from ullage.model.pod import Pod
from ullage.model.record import Condition, Object, Record


class Workload(Object, frozen=True):
    """Something that makes pods."""

    kind: str
    parent: str
    """The name that people know it by: for a ReplicaSet, its Deployment's."""
    wanted: int
    missing: int
    """How many of those don't exist."""
    template: Pod | None
    """Kept only while pods are missing."""
    failure: Condition | None
    """Its ReplicaFailure condition, while true."""


class Event(Object, frozen=True):
    reason: str
    message: str
    subject_kind: str
    subject: str
    first_seen: datetime | None
    last_seen: datetime | None


class Proposal(Record, frozen=True):
    """Pods that a manifest would make. The pod bears the object's name."""

    pod: Pod
    replicas: int | None
    """None for a DaemonSet, where it depends on the nodes."""
    is_workload: bool
    surge: int
    """How many more a rollout would start before it stops any."""
