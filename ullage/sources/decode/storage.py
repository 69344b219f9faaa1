"""Decodes PersistentVolumeClaims, PersistentVolumes, StorageClasses and CSIDrivers."""

from msgspec import field

from ullage.model.placement import NodeSelector, NodeSelectorTerm
from ullage.model.selector import Requirement, Selector
from ullage.model.storage import CSIDriver, Disk, PersistentVolume, PersistentVolumeClaim, StorageClass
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
from ullage.sources.decode.disks import DiskSources, decode_disk

_BETA_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_CLASS_ANNOTATIONS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


def _common_fields(metadata: ObjectMeta, spec: "_ClaimSpec | _VolumeSpec") -> tuple[str, frozenset[str], str]:
    """Return the fields that a claim and a volume both have."""
    storage_class = metadata.annotations.get(_BETA_CLASS_ANNOTATION, spec.storage_class_name or "")
    return interned(storage_class), interned(spec.access_modes), interned(spec.volume_mode)


class _Status(WireStruct):
    phase: str = ""


class _ClaimSpec(WireStruct):
    storage_class_name: str | None = None
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    resources: ResourceRequirements = field(default_factory=ResourceRequirements)
    selector: Selector | None = None
    volume_name: str = ""


class WirePersistentVolumeClaim(WireStruct):
    """The fields of a PersistentVolumeClaim that Ullage reads."""

    metadata: ObjectMeta
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _Status = field(default_factory=_Status)


def decode_claim(wire: WirePersistentVolumeClaim) -> PersistentVolumeClaim:
    metadata = wire.metadata
    spec = wire.spec
    # The scheduler looks only at the annotation. A claim written by hand lacks it, so the phase counts too.
    bind_completed = "pv.kubernetes.io/bind-completed" in metadata.annotations or wire.status.phase == "Bound"
    return PersistentVolumeClaim(
        *object_fields(metadata, namespaced=True),
        *_common_fields(metadata, spec),
        size=parse_amounts(spec.resources.requests).get("storage", 0),
        selector=spec.selector,
        volume=spec.volume_name,
        bound=bool(spec.volume_name) and bind_completed,
        lost=wire.status.phase == "Lost",
        deleted=bool(metadata.deletion_timestamp),
        selected_node=metadata.annotations.get("volume.kubernetes.io/selected-node", ""),
        omits_class=spec.storage_class_name is None and _BETA_CLASS_ANNOTATION not in metadata.annotations,
    )


class _TemplateMetadata(NameReference):
    annotations: dict[str, str] = {}


class WireClaimTemplate(WireStruct):
    """An entry of a StatefulSet's `volumeClaimTemplates`, or the `volumeClaimTemplate` of an ephemeral volume."""

    metadata: _TemplateMetadata = field(default_factory=_TemplateMetadata)
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


def decode_claim_template(wire: WireClaimTemplate, namespace: str, name: str) -> PersistentVolumeClaim:
    """Return the claim that a template describes, under the given name."""
    metadata = ObjectMeta(name, namespace, annotations=wire.metadata.annotations)
    return decode_claim(WirePersistentVolumeClaim(metadata, wire.spec))


class _ClaimReference(NameReference):
    namespace: str = ""


class _VolumeNodeAffinity(WireStruct):
    required: NodeSelector | None = None


class _CSISource(WireStruct):
    driver: str = ""
    volume_handle: str = ""


class _VolumeSpec(DiskSources):
    storage_class_name: str | None = None
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"
    csi: _CSISource | None = None
    capacity: Quantities = {}
    claim_ref: _ClaimReference | None = None
    node_affinity: _VolumeNodeAffinity = field(default_factory=_VolumeNodeAffinity)


class WirePersistentVolume(WireStruct):
    """The fields of a PersistentVolume that Ullage reads."""

    metadata: ObjectMeta
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Status = field(default_factory=_Status)


def decode_volume(wire: WirePersistentVolume) -> PersistentVolume:
    spec = wire.spec
    return PersistentVolume(
        *object_fields(wire.metadata, namespaced=False),
        *_common_fields(wire.metadata, spec),
        size=parse_amounts(spec.capacity).get("storage", 0),
        node_affinity=interned(spec.node_affinity.required),
        claim=f"{spec.claim_ref.namespace}/{spec.claim_ref.name}" if spec.claim_ref else "",
        available=wire.status.phase in ("", "Available") and not wire.metadata.deletion_timestamp,
        disks=_attached_disks(spec),
    )


def _attached_disks(spec: _VolumeSpec) -> tuple[Disk, ...]:
    if spec.csi:
        return (Disk(interned(spec.csi.driver), spec.csi.volume_handle),)
    in_tree = decode_disk(spec)
    return (in_tree.disk,) if in_tree and in_tree.disk.driver else ()


class _TopologyRequirement(WireStruct):
    key: str = ""
    values: tuple[str, ...] = ()


class _TopologyTerm(WireStruct):
    match_label_expressions: tuple[_TopologyRequirement, ...] = ()


class WireStorageClass(WireStruct):
    """The fields of a StorageClass that Ullage reads."""

    metadata: ObjectMeta
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_TopologyTerm, ...] = ()


def decode_storage_class(wire: WireStorageClass) -> StorageClass:
    terms = tuple(_as_node_selector_term(term) for term in wire.allowed_topologies)
    return StorageClass(
        *object_fields(wire.metadata, namespaced=False),
        waits_for_consumer=wire.volume_binding_mode == "WaitForFirstConsumer",
        provisioner="" if wire.provisioner == "kubernetes.io/no-provisioner" else wire.provisioner,
        topologies=NodeSelector(terms) if terms else None,
        is_default=any(wire.metadata.annotations.get(key) == "true" for key in _DEFAULT_CLASS_ANNOTATIONS),
    )


def _as_node_selector_term(term: _TopologyTerm) -> NodeSelectorTerm:
    return NodeSelectorTerm(tuple(Requirement(label.key, "In", label.values) for label in term.match_label_expressions))


class _DriverSpec(WireStruct):
    storage_capacity: bool = False
    attach_required: bool = True


class WireCSIDriver(WireStruct):
    """The fields of a CSIDriver that Ullage reads."""

    metadata: ObjectMeta
    spec: _DriverSpec = field(default_factory=_DriverSpec)


def decode_csi_driver(wire: WireCSIDriver) -> CSIDriver:
    return CSIDriver(
        *object_fields(wire.metadata, namespaced=False), wire.spec.storage_capacity, wire.spec.attach_required
    )
