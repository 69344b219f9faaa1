from msgspec import field

from ullage.model.placement import NodeTerm, NodeTerms
from ullage.model.selector import Requirement, Selector
from ullage.model.storage import Claim, StorageClass, StorageDriver, Volume
from ullage.sources.decode.wire import Metadata, Named, Quantities, Resources, Wire, amounts, identity, shared

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class _Shape(Wire):
    storage_class_name: str = ""
    access_modes: frozenset[str] = frozenset()
    volume_mode: str = "Filesystem"


def _shape(metadata: Metadata, spec: _Shape) -> tuple[str, frozenset[str], str]:
    storage_class = metadata.annotations.get(_BETA_CLASS, spec.storage_class_name)
    return shared(storage_class), shared(spec.access_modes), shared(spec.volume_mode)


class _Status(Wire):
    phase: str = ""


class _ClaimSpec(_Shape):
    resources: Resources = field(default_factory=Resources)
    selector: Selector | None = None
    volume_name: str = ""


class WireClaim(Wire):
    metadata: Metadata
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _Status = field(default_factory=_Status)


def claim(wire: WireClaim) -> Claim:
    metadata, spec = wire.metadata, wire.spec
    # The scheduler goes by the annotation, which a claim written by hand lacks.
    completed = "pv.kubernetes.io/bind-completed" in metadata.annotations or wire.status.phase == "Bound"
    return Claim(
        *identity(metadata, namespaced=True),
        *_shape(metadata, spec),
        size=amounts(spec.resources.requests).get("storage", 0),
        selector=spec.selector,
        volume=spec.volume_name,
        bound=bool(spec.volume_name) and completed,
        lost=wire.status.phase == "Lost",
        deleted=bool(metadata.deletion_timestamp),
        selected_node=metadata.annotations.get("volume.kubernetes.io/selected-node", ""),
    )


class _ClaimReference(Named):
    namespace: str = ""


class _Affinity(Wire):
    required: NodeTerms | None = None


class _VolumeSpec(_Shape):
    capacity: Quantities = {}
    claim_ref: _ClaimReference | None = None
    node_affinity: _Affinity = field(default_factory=_Affinity)


class WireVolume(Wire):
    metadata: Metadata
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Status = field(default_factory=_Status)


def volume(wire: WireVolume) -> Volume:
    spec = wire.spec
    return Volume(
        *identity(wire.metadata, namespaced=False),
        *_shape(wire.metadata, spec),
        size=amounts(spec.capacity).get("storage", 0),
        node_affinity=shared(spec.node_affinity.required),
        claim=f"{spec.claim_ref.namespace}/{spec.claim_ref.name}" if spec.claim_ref else "",
        available=wire.status.phase in ("", "Available") and not wire.metadata.deletion_timestamp,
    )


class _Among(Wire):
    key: str = ""
    values: tuple[str, ...] = ()


class _Topology(Wire):
    match_label_expressions: tuple[_Among, ...] = ()


class WireStorageClass(Wire):
    metadata: Metadata
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


def storage_class(wire: WireStorageClass) -> StorageClass:
    terms = tuple(
        NodeTerm(tuple(Requirement(among.key, "In", among.values) for among in topology.match_label_expressions))
        for topology in wire.allowed_topologies
    )
    return StorageClass(
        *identity(wire.metadata, namespaced=False),
        waits_for_consumer=wire.volume_binding_mode == "WaitForFirstConsumer",
        provisioner="" if wire.provisioner == "kubernetes.io/no-provisioner" else wire.provisioner,
        topologies=NodeTerms(terms) if terms else None,
    )


class _DriverSpec(Wire):
    storage_capacity: bool = False


class WireDriver(Wire):
    metadata: Metadata
    spec: _DriverSpec = field(default_factory=_DriverSpec)


def driver(wire: WireDriver) -> StorageDriver:
    return StorageDriver(*identity(wire.metadata, namespaced=False), wire.spec.storage_capacity)
