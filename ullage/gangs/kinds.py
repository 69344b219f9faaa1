"""The two kinds of PodGroup, which share one record."""

from msgspec import field

from ullage.model.kind import Kind
from ullage.model.record import Condition, Object, OwnerReference
from ullage.model.wire import ObjectMeta, WireStruct, object_fields


class PodGroup(Object, frozen=True):
    """Pods that are scheduled together."""

    owner: OwnerReference | None
    min_member: int
    """No pod gets a node unless this many can."""
    phase: str
    unschedulable: Condition | None
    """The scheduler's reason, while its last attempt has failed."""


class _PodGroupSpec(WireStruct):
    min_member: int = 1


class _PodGroupStatus(WireStruct):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()


class _WirePodGroup(WireStruct):
    metadata: ObjectMeta
    spec: _PodGroupSpec = field(default_factory=_PodGroupSpec)
    status: _PodGroupStatus = field(default_factory=_PodGroupStatus)


def _decode_pod_group(wire: _WirePodGroup) -> PodGroup:
    # Volcano leaves Unschedulable true after it has placed the group, and adds a later Scheduled beside it.
    attempts = [condition for condition in wire.status.conditions if condition.status == "True"]
    latest = max(attempts, key=_transition_time, default=None)
    has_failed = latest is not None and latest.type == "Unschedulable" and wire.status.phase != "Running"
    return PodGroup(
        *object_fields(wire.metadata, namespaced=True),
        owner=max(wire.metadata.owner_references, key=lambda owner: owner.controller, default=None),
        min_member=wire.spec.min_member,
        phase=wire.status.phase,
        unschedulable=latest if has_failed else None,
    )


def _transition_time(condition: Condition) -> float:
    return condition.last_transition_time.timestamp() if condition.last_transition_time else 0


VOLCANO_POD_GROUP = Kind(
    "podgroups.scheduling.volcano.sh",
    name="PodGroup",
    group="scheduling.volcano.sh",
    versions=("v1beta1",),
    plural="podgroups",
    decode=_decode_pod_group,
    applied_with_manifests=True,
    if_missing="Volcano's reason for not scheduling a gang is not shown",
)
COSCHEDULING_POD_GROUP = Kind(
    "podgroups.scheduling.x-k8s.io",
    name="PodGroup",
    group="scheduling.x-k8s.io",
    versions=("v1alpha1",),
    plural="podgroups",
    decode=_decode_pod_group,
    applied_with_manifests=True,
    if_missing="The size of a gang of the coscheduling plugin is not shown",
)
