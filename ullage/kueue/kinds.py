"""Kueue's kinds, with their records and decoders."""

from msgspec import field

from ullage.model.kind import Kind
from ullage.model.placement import Toleration
from ullage.model.record import Condition, Object, OwnerReference
from ullage.model.wire import ObjectMeta, WireStruct, object_fields

_GROUP = "kueue.x-k8s.io"
_VERSIONS = ("v1beta2", "v1beta1")


class KueueWorkload(Object, frozen=True):
    """Kueue's Workload: the request for quota that it makes for a Job, a pod or another object that runs pods."""

    owners: tuple[OwnerReference, ...]
    queue: str
    """The name of its LocalQueue."""
    pods: int
    active: bool
    conditions: tuple[Condition, ...]
    checks: tuple[Condition, ...]
    """Its admission checks that are not ready. The `type` is a check's name, and the `reason` its state."""
    flavors: tuple[str, ...]
    """The ResourceFlavors that it has been given quota in."""

    def condition(self, kind: str, status: str) -> Condition | None:
        """Return the condition of this type, if it has this status."""
        matching = (condition for condition in self.conditions if (condition.type, condition.status) == (kind, status))
        return next(matching, None)

    @property
    def is_waiting(self) -> bool:
        return not (self.condition("Admitted", "True") or self.condition("Finished", "True"))


class LocalQueue(Object, frozen=True):
    """A namespace's entrance to a ClusterQueue."""

    cluster_queue: str


class ResourceFlavor(Object, frozen=True):
    """A sort of node that a ClusterQueue has quota for."""

    tolerations: tuple[Toleration, ...]
    """What Kueue adds to the pods that it admits to this flavor."""


class _PodSet(WireStruct):
    count: int = 1


class _WorkloadSpec(WireStruct):
    queue_name: str = ""
    active: bool = True
    pod_sets: tuple[_PodSet, ...] = ()


class _AdmissionCheck(WireStruct):
    name: str = ""
    state: str = ""
    message: str = ""


class _PodSetAssignment(WireStruct):
    flavors: dict[str, str] = {}


class _Admission(WireStruct):
    pod_set_assignments: tuple[_PodSetAssignment, ...] = ()


class _WorkloadStatus(WireStruct):
    admission: _Admission = field(default_factory=_Admission)
    conditions: tuple[Condition, ...] = ()
    admission_checks: tuple[_AdmissionCheck, ...] = ()


class _WireWorkload(WireStruct):
    metadata: ObjectMeta
    spec: _WorkloadSpec = field(default_factory=_WorkloadSpec)
    status: _WorkloadStatus = field(default_factory=_WorkloadStatus)


class _LocalQueueSpec(WireStruct):
    cluster_queue: str = ""


class _WireLocalQueue(WireStruct):
    metadata: ObjectMeta
    spec: _LocalQueueSpec = field(default_factory=_LocalQueueSpec)


class _FlavorSpec(WireStruct):
    tolerations: tuple[Toleration, ...] = ()


class _WireFlavor(WireStruct):
    metadata: ObjectMeta
    spec: _FlavorSpec = field(default_factory=_FlavorSpec)


def _decode_workload(wire: _WireWorkload) -> KueueWorkload:
    unready_checks = [check for check in wire.status.admission_checks if check.state != "Ready"]
    assignments = wire.status.admission.pod_set_assignments
    return KueueWorkload(
        *object_fields(wire.metadata, namespaced=True),
        owners=wire.metadata.owner_references,
        queue=wire.spec.queue_name,
        pods=sum(pod_set.count for pod_set in wire.spec.pod_sets),
        active=wire.spec.active,
        conditions=wire.status.conditions,
        checks=tuple(Condition(check.name, "False", check.state, check.message) for check in unready_checks),
        flavors=tuple(sorted({flavor for assignment in assignments for flavor in assignment.flavors.values()})),
    )


def _decode_local_queue(wire: _WireLocalQueue) -> LocalQueue:
    return LocalQueue(*object_fields(wire.metadata, namespaced=True), wire.spec.cluster_queue)


def _decode_flavor(wire: _WireFlavor) -> ResourceFlavor:
    return ResourceFlavor(*object_fields(wire.metadata, namespaced=False), wire.spec.tolerations)


KUEUE_WORKLOAD = Kind(
    f"workloads.{_GROUP}",
    name="Workload",
    group=_GROUP,
    versions=_VERSIONS,
    plural="workloads",
    decode=_decode_workload,
    if_missing="Kueue's reason for holding a Job or a pod is not shown",
)
LOCAL_QUEUE = Kind(
    f"localqueues.{_GROUP}",
    name="LocalQueue",
    group=_GROUP,
    versions=_VERSIONS,
    plural="localqueues",
    decode=_decode_local_queue,
    applied_with_manifests=True,
    if_missing="Whether a new workload goes to Kueue's default queue is not known",
)
RESOURCE_FLAVOR = Kind(
    f"resourceflavors.{_GROUP}",
    name="ResourceFlavor",
    group=_GROUP,
    versions=_VERSIONS,
    plural="resourceflavors",
    decode=_decode_flavor,
    namespaced=False,
    if_missing="The tolerations that Kueue adds to pods are not known",
)
