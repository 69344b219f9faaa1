from collections.abc import Mapping
from functools import lru_cache

from msgspec import field, msgpack

from ullage.model.placement import NO_AFFINITY, Affinity, ContainerPort, Toleration, TopologySpreadConstraint
from ullage.model.pod import Container, ContainerResize, ContainerWaiting, Pod, PodSpec
from ullage.model.record import Condition, Time
from ullage.model.requests import NO_RESIZES, scheduler_requests
from ullage.model.resources import Amounts
from ullage.model.wire import (
    INTERN_CACHE_SIZE,
    NameReference,
    ObjectMeta,
    Quantities,
    ResourceRequirements,
    WireStruct,
    interned,
    interned_labels,
    object_fields,
    parse_amounts,
)

_KEPT_ANNOTATIONS = (
    "katalyst.kubewharf.io/qos_level",
    "mixer.kubernetes.io/app-class",
    "kubevirt.io/migrationJobName",
    "kubernetes.io/config.mirror",
    "alibabacloud.com/",
    "simon/pod-unscheduled",
)


class _Container(WireStruct):
    name: str = ""
    image: str = ""
    resources: ResourceRequirements = field(default_factory=ResourceRequirements)
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""


class _Claim(WireStruct):
    claim_name: str = ""


class _Volume(WireStruct):
    name: str = ""
    persistent_volume_claim: _Claim | None = None
    ephemeral: WireStruct | None = None
    empty_dir: WireStruct | None = None


class _Spec(WireStruct):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: ResourceRequirements = field(default_factory=ResourceRequirements)
    overhead: Quantities = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity = NO_AFFINITY
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    scheduler_name: str = "default-scheduler"
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    scheduling_gates: tuple[NameReference, ...] = ()
    volumes: list[_Volume] = []
    resource_claims: tuple[NameReference, ...] = ()
    runtime_class_name: str = ""
    host_network: bool = False
    active_deadline_seconds: int | None = None


class _Reason(WireStruct):
    reason: str = ""
    message: str = ""


class _ContainerState(WireStruct):
    waiting: _Reason | None = None


class _ContainerStatus(WireStruct):
    name: str = ""
    state: _ContainerState | None = None
    resources: ResourceRequirements | None = None
    allocated_resources: Quantities = {}


class _Status(WireStruct):
    phase: str = "Pending"
    qos_class: str = ""
    nominated_node_name: str = ""
    start_time: Time | None = None
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    resize: str = ""
    """Where clusters before 1.33 say `Infeasible`."""


class WirePod(WireStruct):
    metadata: ObjectMeta
    spec: _Spec
    status: _Status = field(default_factory=_Status)


def decode_pod(wire: WirePod) -> Pod:
    metadata, status = wire.metadata, wire.status
    node = wire.spec.node_name
    spec, requests = _shared_spec(wire.spec)
    containers = status.init_container_statuses + status.container_statuses
    resizes = _resizes(spec, containers)
    infeasible = False
    if resizes:
        infeasible = status.resize == "Infeasible" or any(
            condition.type == "PodResizePending" and condition.reason == "Infeasible" for condition in status.conditions
        )
        requests = scheduler_requests(spec, resizes, infeasible=infeasible)
    annotations = {key: value for key, value in metadata.annotations.items() if key.startswith(_KEPT_ANNOTATIONS)}
    return Pod(
        *object_fields(metadata, namespaced=True),
        uid=metadata.uid,
        annotations=interned_labels(annotations),
        owners=interned(metadata.owner_references),
        spec=spec,
        node=interned(node),
        nominated_node=status.nominated_node_name,
        phase=interned(status.phase),
        qos_class=interned(status.qos_class),
        conditions=tuple([c for c in status.conditions if c.reason or c.status != "True"]),
        waiting=tuple(
            [ContainerWaiting(c.name, w.reason, w.message) for c in containers if c.state and (w := c.state.waiting)]
        ),
        resizes=resizes,
        resize_infeasible=infeasible,
        requests=requests,
        started=status.start_time,
        deleted=metadata.deletion_timestamp,
        deletion_grace_seconds=metadata.deletion_grace_period_seconds,
    )


def _shared_spec(wire: _Spec) -> tuple[PodSpec, Amounts]:
    # Replicas differ in their node and in the generated name of their token's volume.
    wire.node_name = ""
    wire.volumes = [v for v in wire.volumes if v.persistent_volume_claim or v.ephemeral or v.empty_dir]
    return _spec(msgpack.encode(wire))


@lru_cache(maxsize=INTERN_CACHE_SIZE)
def _spec(encoded: bytes) -> tuple[PodSpec, Amounts]:
    wire = msgpack.decode(encoded, type=_Spec)
    spec = PodSpec(
        containers=tuple(_container(c, wire.host_network, sidecar=False) for c in wire.containers),
        init_containers=tuple(
            _container(c, wire.host_network, sidecar=c.restart_policy == "Always") for c in wire.init_containers
        ),
        pod_requests=parse_amounts(wire.resources.requests),
        pod_limits=parse_amounts(wire.resources.limits),
        overhead=parse_amounts(wire.overhead),
        node_selector=interned_labels(wire.node_selector),
        affinity=NO_AFFINITY if wire.affinity == NO_AFFINITY else wire.affinity,
        tolerations=interned(wire.tolerations),
        spread=wire.topology_spread_constraints,
        scheduler=interned(wire.scheduler_name),
        runtime_class=wire.runtime_class_name,
        priority=wire.priority,
        priority_class=wire.priority_class_name,
        preemption_policy=interned(wire.preemption_policy),
        gates=tuple(gate.name for gate in wire.scheduling_gates),
        volume_claims=tuple(v.persistent_volume_claim.claim_name for v in wire.volumes if v.persistent_volume_claim),
        ephemeral_volumes=tuple(volume.name for volume in wire.volumes if volume.ephemeral),
        resource_claims=tuple(claim.name for claim in wire.resource_claims),
        has_local_data=any(volume.empty_dir for volume in wire.volumes),
        active_deadline_seconds=wire.active_deadline_seconds,
    )
    return spec, scheduler_requests(spec)


def _container(wire: _Container, host_network: bool, *, sidecar: bool) -> Container:
    host_ports = tuple(
        ContainerPort(port.container_port, port.host_port or port.container_port, port.protocol, port.host_ip)
        for port in wire.ports
        if port.host_port or host_network
    )
    requests, limits = parse_amounts(wire.resources.requests), parse_amounts(wire.resources.limits)
    return Container(wire.name, wire.image, requests, limits, host_ports, sidecar)


def _resizes(spec: PodSpec, statuses: tuple[_ContainerStatus, ...]) -> Mapping[str, ContainerResize]:
    given = {
        status.name: ContainerResize(
            parse_amounts(actual.requests), parse_amounts(actual.limits), parse_amounts(status.allocated_resources)
        )
        for status in statuses
        if (actual := status.resources)
    }
    if not given:
        return NO_RESIZES
    return {
        container.name: resize
        for container in spec.init_containers + spec.containers
        if (resize := given.get(container.name))
        and resize != ContainerResize(container.requests, container.limits, container.requests)
    } or NO_RESIZES
