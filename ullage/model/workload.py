import math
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

    kind: str
    pod: Pod
    replicas: int | None
    """None where the manifest doesn't say."""
    suspended: bool
    max_surge: str
    max_unavailable: str
    """Each a number of pods or a percentage."""

    def replaces(self, pod: Pod) -> bool:
        if self.kind == "Pod":
            return pod.name == self.pod.name
        maker = next((owner.kind for owner in pod.owners if owner.controller), "")
        if maker == "ReplicaSet" and "pod-template-hash" in pod.labels:
            maker = "Deployment"
        return (maker, pod.workload) == (self.kind, self.pod.name) and not (pod.finished or pod.deleted)

    def surge(self, replicas: int) -> int:
        """How many new pods a rollout starts before it stops any."""
        return min(replicas, math.ceil(_pods(self.max_surge, replicas)))

    def unavailable(self, replicas: int) -> int:
        return math.floor(_pods(self.max_unavailable, replicas))


def _pods(text: str, replicas: int) -> float:
    return int(text.removesuffix("%")) * replicas / 100 if text.endswith("%") else int(text)
