"""What makes pods, and the objects that refer to them."""

import math
from datetime import datetime

from ullage import compat
from ullage.model.katalyst import KatalystAgent
from ullage.model.pod import Pod
from ullage.model.record import Condition, Labels, Object, OwnerReference, Record, WorkloadRef
from ullage.model.selector import Selector


class UpdateStrategy(Record, frozen=True):
    """How a change of template reaches the pods that exist."""

    automatic: bool = False
    """False where they stay as they are until someone deletes them."""
    max_surge: str = "0"
    max_unavailable: str = "100%"
    """Each a number of pods or a percentage."""
    partition: int = 0
    keeps_revisions: bool = False
    """A StatefulSet without a `rollingUpdate` makes a deleted pod from its old template again."""

    def surge(self, replicas: int) -> int:
        """How many new pods a rollout starts before it stops any."""
        return min(replicas, math.ceil(_pods(self.max_surge, replicas)))

    def daemon_set_batch_size(self, nodes: int) -> int:
        """Unlike a Deployment's, a DaemonSet's percentage is rounded up."""
        return min(nodes, max(1, self.surge(nodes) or math.ceil(_pods(self.max_unavailable, nodes))))

    def unavailable(self, replicas: int) -> int:
        """Where both round to zero, the controller lets one pod stop."""
        return math.floor(_pods(self.max_unavailable, replicas)) or int(not self.surge(replicas))


DEFAULT_STRATEGIES = {
    "Deployment": UpdateStrategy(True, "25%", "25%"),
    "StatefulSet": UpdateStrategy(True, "0", "1"),
    "DaemonSet": UpdateStrategy(True, "0", "1"),
}


def _pods(text: str, replicas: int) -> float:
    return int(text.removesuffix("%")) * replicas / 100 if text.endswith("%") else int(text)


class Workload(Object, frozen=True):
    """Something that makes pods."""

    kind: str
    owner: OwnerReference | None = None
    selector: Selector | None = None
    wanted: int = 0
    missing: int = 0
    """How many of those don't exist."""
    template: Pod | None = None
    """Kept only where no ready pod shows what it is; a DaemonSet's always, for nodes yet to come."""
    revision: str = ""
    """Of the template. A ReplicaSet has its Deployment's while it is the newest."""
    strategy: UpdateStrategy = UpdateStrategy()
    paused: bool = False
    completions: int = 0
    succeeded: int = 0
    """Both a Job's."""
    failure: Condition | None = None
    """Its ReplicaFailure condition, while true."""
    managers: tuple[str, ...] = ()
    """The tools that would undo a change made by hand."""
    agent: KatalystAgent | None = None
    """If it is the DaemonSet of Katalyst's agent."""
    claim_templates: tuple[str, ...] = ()

    @property
    def known_as(self) -> WorkloadRef:
        """The kind and name that people know it by: for a ReplicaSet, its Deployment's."""
        owner = self.owner if self.kind == "ReplicaSet" else None
        return WorkloadRef(owner.full_kind, owner.name) if owner else WorkloadRef(self.kind, self.name)


class Service(Object, frozen=True):
    selector: Labels


class PodDisruptionBudget(Object, frozen=True):
    """A PodDisruptionBudget."""

    selector: Selector | None
    allowed: int
    disrupted: frozenset[str]
    """The pods that it has been charged for already."""
    has_status: bool = True
    frees_unready: bool = False
    """A pod that is not ready may go without using up a disruption."""


class PodAutoscaler(Object, frozen=True):
    """A horizontal or a vertical one."""

    target: WorkloadRef
    resources: frozenset[str]
    """Those whose requests it scales by, or sets."""


class Event(Object, frozen=True):
    reason: str
    message: str
    subject_kind: str
    subject: str
    first_seen: datetime | None
    last_seen: datetime | None
    warning: bool
    reporter: str


class ManifestWorkload(Record, frozen=True):
    """Pods that a manifest would make. The pod bears the object's name."""

    kind: str
    pod: Pod
    replicas: int | None
    """None where the manifest doesn't say."""
    suspended: bool
    strategy: UpdateStrategy
    new_claims: tuple[str, ...] = ()
    """Those of its claims that are yet to be made."""

    def replaces(self, pod: Pod) -> bool:
        if self.kind == "Pod":
            return pod.name == self.pod.name
        return pod.workload_ref == (self.kind, self.pod.name) and not (pod.finished or pod.deleted)


# Names from the first release.
Autoscaler = PodAutoscaler
Budget = PodDisruptionBudget
Proposal = ManifestWorkload
Strategy = UpdateStrategy
compat.keep_old_attributes(UpdateStrategy, daemons_at_once="daemon_set_batch_size")
