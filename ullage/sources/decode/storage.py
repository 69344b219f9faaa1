from msgspec import field

from ullage.model.placement import NodeSelector, NodeSelectorTerm
from ullage.model.selector import Requirement, Selector
from ullage.model.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim, StorageClass
from ullage.model.wire import (
    NameReference,
    ObjectMeta,
    Quantities,
    ResourceRequirements,
    WireStruct,
    interned,
    object_fields,
    parse_amounts,
)

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class _Shape(WireStruct):
    storage_class_name: str = ""
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"


def _shape(metadata: ObjectMeta, spec: _Shape) -> tuple[str, frozenset[str], str]:
    storage_class = metadata.annotations.get(_BETA_CLASS, spec.storage_class_name)
    return interned(storage_class), interned(spec.access_modes), interned(spec.volume_mode)


class _Status(WireStruct):
    phase: str = ""


class _ClaimSpec(_Shape):
    resources: ResourceRequirements = field(default_factory=ResourceRequirements)
    selector: Selector | None = None
    volume_name: str = ""


class WirePersistentVolumeClaim(WireStruct):
    metadata: ObjectMeta
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _Status = field(default_factory=_Status)


def decode_claim(wire: WirePersistentVolumeClaim) -> PersistentVolumeClaim:
    metadata, spec = wire.metadata, wire.spec
    # The scheduler goes by the annotation, which a claim written by hand lacks.
    completed = "pv.kubernetes.io/bind-completed" in metadata.annotations or wire.status.phase == "Bound"
    return PersistentVolumeClaim(
        *object_fields(metadata, namespaced=True),
        *_shape(metadata, spec),
        size=parse_amounts(spec.resources.requests).get("storage", 0),
        selector=spec.selector,
        volume=spec.volume_name,
        bound=bool(spec.volume_name) and completed,
        lost=wire.status.phase == "Lost",
        deleted=bool(metadata.deletion_timestamp),
        selected_node=metadata.annotations.get("volume.kubernetes.io/selected-node", ""),
    )


class _ClaimReference(NameReference):
    namespace: str = ""


class _Affinity(WireStruct):
    required: NodeSelector | None = None


class _VolumeSpec(_Shape):
    capacity: Quantities = {}
    claim_ref: _ClaimReference | None = None
    node_affinity: _Affinity = field(default_factory=_Affinity)


class WirePersistentVolume(WireStruct):
    metadata: ObjectMeta
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Status = field(default_factory=_Status)


def decode_volume(wire: WirePersistentVolume) -> PersistentVolume:
    spec = wire.spec
    return PersistentVolume(
        *object_fields(wire.metadata, namespaced=False),
        *_shape(wire.metadata, spec),
        size=parse_amounts(spec.capacity).get("storage", 0),
        node_affinity=interned(spec.node_affinity.required),
        claim=f"{spec.claim_ref.namespace}/{spec.claim_ref.name}" if spec.claim_ref else "",
        available=wire.status.phase in ("", "Available") and not wire.metadata.deletion_timestamp,
    )


class _Among(WireStruct):
    key: str = ""
    values: tuple[str, ...] = ()


class _Topology(WireStruct):
    match_label_expressions: tuple[_Among, ...] = ()


class WireStorageClass(WireStruct):
    metadata: ObjectMeta
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


def decode_storage_class(wire: WireStorageClass) -> StorageClass:
    terms = tuple(
        NodeSelectorTerm(
            tuple(Requirement(among.key, "In", among.values) for among in topology.match_label_expressions)
        )
        for topology in wire.allowed_topologies
    )
    return StorageClass(
        *object_fields(wire.metadata, namespaced=False),
        waits_for_consumer=wire.volume_binding_mode == "WaitForFirstConsumer",
        provisioner="" if wire.provisioner == "kubernetes.io/no-provisioner" else wire.provisioner,
        topologies=NodeSelector(terms) if terms else None,
    )


class _DriverSpec(WireStruct):
    storage_capacity: bool = False


class WireCSIDriver(WireStruct):
    metadata: ObjectMeta
    spec: _DriverSpec = field(default_factory=_DriverSpec)


def decode_csi_driver(wire: WireCSIDriver) -> CSIDriver:
    return CSIDriver(*object_fields(wire.metadata, namespaced=False), wire.spec.storage_capacity)
