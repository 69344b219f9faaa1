from collections.abc import Callable, Mapping
from datetime import datetime

from msgspec.structs import replace

from ullage import compat
from ullage.model.placement import Affinity, ContainerPort, Taint, Toleration, TopologySpreadConstraint
from ullage.model.record import Condition, Labels, Object, OwnerReference, Record, WorkloadRef
from ullage.model.resources import Amounts


class Container(Record, frozen=True):
    name: str
    image: str
    requests: Amounts
    limits: Amounts
    host_ports: tuple[ContainerPort, ...]
    sidecar: bool
    """An init container that keeps running beside the others."""


class ContainerResize(Record, frozen=True):
    """What the kubelet gives a container, where that is not what its spec asks."""

    requests: Amounts
    limits: Amounts
    allocated: Amounts


class PodSpec(Record, frozen=True):
    """What the replicas of a workload have in common; they share one."""

    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...]
    pod_requests: Amounts
    pod_limits: Amounts
    overhead: Amounts
    node_selector: Labels
    affinity: Affinity
    tolerations: tuple[Toleration, ...]
    spread: tuple[TopologySpreadConstraint, ...]
    scheduler: str
    runtime_class: str
    priority: int | None
    priority_class: str
    preemption_policy: str
    gates: tuple[str, ...]
    volume_claims: tuple[str, ...]
    ephemeral_volumes: tuple[str, ...]
    resource_claims: tuple[str, ...]
    has_local_data: bool
    active_deadline_seconds: int | None

    @property
    def host_ports(self) -> list[ContainerPort]:
        """Those that stay open: an init container's don't, unless it is a sidecar."""
        running = self.containers + tuple([c for c in self.init_containers if c.sidecar])
        return [port for container in running for port in container.host_ports]

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)

    def with_containers(self, change: Callable[[Container], Container]) -> "PodSpec":
        containers, init_containers = (tuple(map(change, group)) for group in (self.containers, self.init_containers))
        return replace(self, containers=containers, init_containers=init_containers)


class ContainerWaiting(Record, frozen=True):
    container: str
    reason: str
    message: str


class Pod(Object, frozen=True):
    uid: str
    annotations: Labels
    owners: tuple[OwnerReference, ...]
    spec: PodSpec
    node: str
    """Empty until the pod is bound."""
    nominated_node: str
    phase: str
    qos_class: str
    conditions: tuple[Condition, ...]
    """Those with something to say: not true, or giving a reason."""
    waiting: tuple[ContainerWaiting, ...]
    resizes: Mapping[str, ContainerResize]
    resize_infeasible: bool
    """The kubelet has refused the resize that the spec asks for."""
    requests: Amounts
    """What the scheduler reserves for the pod, its slot included."""
    started: datetime | None
    deleted: datetime | None
    deletion_grace_seconds: int | None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def unready(self) -> bool:
        return any(condition.type == "Ready" and condition.status != "True" for condition in self.conditions)

    @property
    def creation_order(self) -> tuple[float, str, str]:
        """Sorts the oldest first."""
        return self.created.timestamp() if self.created else 0, self.namespace, self.name

    @property
    def priority(self) -> int:
        return self.spec.priority or 0

    @property
    def claims(self) -> tuple[str, ...]:
        """The names of its PersistentVolumeClaims."""
        return self.spec.volume_claims + tuple([f"{self.name}-{volume}" for volume in self.spec.ephemeral_volumes])

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owners if owner.controller), None)

    @property
    def workload_ref(self) -> WorkloadRef:
        """The kind and name of what made it: the Deployment behind a ReplicaSet, else the controller, else the pod."""
        if (owner := self.controller) is None:
            return WorkloadRef("Pod", self.name)
        name = owner.name.removesuffix(f"-{self.labels.get('pod-template-hash', '')}")
        if owner.kind == "ReplicaSet" and name != owner.name:
            return WorkloadRef("Deployment", name)
        return WorkloadRef(owner.full_kind, name)

    @property
    def workload(self) -> str:
        return self.workload_ref.name

    def without_claims(self) -> "Pod":
        return replace(self, spec=replace(self.spec, volume_claims=(), ephemeral_volumes=())) if self.claims else self

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)


# Names from the first release.
Waiting = ContainerWaiting
compat.keep_old_attributes(Pod, maker="workload_ref", seniority="creation_order")
