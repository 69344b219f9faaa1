"""A pod's gang as a step of the pipeline, and the workloads whose gang is not let in to create its pods."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ullage.framework.check import PodCheck
from ullage.framework.evaluation import Evaluation
from ullage.framework.evidence import Evidence, HeldWorkload, Observation, condition_evidence
from ullage.framework.finding import Severity
from ullage.framework.status import SUCCESS, ExtensionPoint, Status
from ullage.gangs.kinds import COSCHEDULING_POD_GROUP, VOLCANO_POD_GROUP, PodGroup
from ullage.model.kind import Kind
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.wording import pluralize

_TITLE = "Gang"
_VOLCANO_ANNOTATIONS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
_COSCHEDULING_LABELS = ("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io")
_WAITS_FOR_OTHERS = ("Schedulable", "SchedulingGated")
"""The reasons of a PodScheduled condition that do not say why the gang has no room."""


class _GroupRef(NamedTuple):
    kind: Kind[PodGroup]
    namespace: str
    name: str


class GangCheck(PodCheck):
    """Makes the answer "can't tell" for a pod of a gang, since room for that pod alone does not let it start."""

    name = "Gang"
    title = _TITLE
    point = ExtensionPoint.PRE_ENQUEUE

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._snapshot = evaluation.snapshot

    def concerns(self, pod: Pod) -> bool:
        reference = _group_of(pod)
        if reference is None:
            return False
        group = _look_up(self._snapshot, reference)
        # Volcano makes a group of one for every pod that has none.
        return group is None or group.min_member > 1 or group.unschedulable is not None

    def check(self, pod: Pod) -> Status:
        return SUCCESS

    def not_evaluated(self, pod: Pod, *, is_new: bool) -> Iterator[str]:
        if reference := _group_of(pod):
            yield f"whether all of PodGroup {reference.namespace}/{reference.name} fits at once: gangs are not modelled"

    def observe(self, pod: Pod) -> Observation | None:
        reference = _group_of(pod)
        if reference is None:
            return None
        key = f"{reference.namespace}/{reference.name}"
        group = _look_up(self._snapshot, reference)
        if group is None:
            why = self._snapshot.sync_status(reference.kind).problem or "it does not exist"
            return Observation(f"it waits for its gang, PodGroup {key}, which was not found: {why}", key=key)
        members = self._evaluation.memoize(_members_by_group).get(reference, ())
        parts = [f"its gang, PodGroup {key}, starts only when {pluralize(group.min_member, 'pod')} can"]
        evidence = []
        if len(members) < group.min_member:
            parts.append(f"it has only {len(members):,}")
        if rejection := _first_rejection(members):
            parts.append(f"the scheduler says of one: {rejection.message}")
            evidence.append(rejection)
        if group.unschedulable:
            evidence.insert(0, condition_evidence("PodGroup", key, group.unschedulable))
            if not rejection:
                parts.append(group.unschedulable.message)
        return Observation("; ".join(parts), tuple(evidence), key=f"PodGroup {key}", is_shared=True)

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False


def gangs_without_pods(evaluation: Evaluation) -> Iterator[HeldWorkload]:
    """Yield the owners of Volcano's pending groups that have no pods. Pods are created once a queue lets a group in."""
    for group in evaluation.snapshot.index(VOLCANO_POD_GROUP):
        if group.phase != "Pending" or group.owner is None or group.owner.kind in ("Pod", "ReplicaSet"):
            continue
        if _GroupRef(VOLCANO_POD_GROUP, group.namespace, group.name) in evaluation.memoize(_members_by_group):
            continue
        cause = f"Volcano has not let its gang, PodGroup {group.key}, into its queue"
        evidence: tuple[Evidence, ...] = ()
        if group.unschedulable:
            cause += f": {group.unschedulable.message}"
            evidence = (condition_evidence("PodGroup", group.key, group.unschedulable),)
        observation = Observation(cause, evidence, key=group.key, severity=Severity.WARNING)
        owner = WorkloadRef(group.owner.full_kind, group.owner.name)
        yield HeldWorkload(group.namespace, owner, group.min_member, group.created, _TITLE, observation)


def _group_of(pod: Pod) -> _GroupRef | None:
    for annotation in _VOLCANO_ANNOTATIONS:
        if name := pod.annotations.get(annotation):
            return _GroupRef(VOLCANO_POD_GROUP, pod.namespace, name)
    for label in _COSCHEDULING_LABELS:
        if name := pod.labels.get(label):
            return _GroupRef(COSCHEDULING_POD_GROUP, pod.namespace, name)
    return None


def _look_up(snapshot: Snapshot, reference: _GroupRef) -> PodGroup | None:
    return snapshot.index(reference.kind).get(reference.namespace, reference.name)


def _members_by_group(evaluation: Evaluation) -> Mapping[_GroupRef, Sequence[Pod]]:
    members: dict[_GroupRef, list[Pod]] = defaultdict(list)
    for pod in evaluation.snapshot.by_node:
        if reference := _group_of(pod):
            members[reference].append(pod)
    return dict(members)


def _first_rejection(members: Sequence[Pod]) -> Evidence | None:
    """Return the scheduler's message about a member that it found no node for, preferably one about a shortage."""
    rejections = []
    for pod in members:
        condition = pod.condition("PodScheduled")
        if not pod.node and condition and condition.message and condition.reason not in _WAITS_FOR_OTHERS:
            rejections.append(condition_evidence("Pod", pod.key, condition))
    return min(
        rejections, key=lambda rejection: ("Insufficient" not in rejection.message, rejection.object), default=None
    )
