from msgspec import field

from ullage.model.node import Node
from ullage.model.placement import Taint
from ullage.model.record import Condition
from ullage.model.resources import round_like_scheduler
from ullage.model.wire import ObjectMeta, Quantities, WireStruct, interned, object_fields, parse_amounts


class _Spec(WireStruct):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Address(WireStruct):
    address: str = ""


class _Image(WireStruct):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class _Status(WireStruct):
    capacity: Quantities = {}
    allocatable: Quantities = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[_Address, ...] = ()
    images: tuple[_Image, ...] = ()


class WireNode(WireStruct):
    metadata: ObjectMeta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def decode_node(wire: WireNode) -> Node:
    status = wire.status
    return Node(
        *object_fields(wire.metadata, namespaced=False),
        # The API server defaults allocatable to capacity too.
        allocatable=round_like_scheduler(parse_amounts(status.allocatable or status.capacity)),
        cordoned=wire.spec.unschedulable,
        taints=wire.spec.taints,
        conditions=status.conditions,
        addresses=tuple(entry.address for entry in status.addresses),
        images={interned(name): image.size_bytes for image in status.images for name in image.names},
        leaving=_is_leaving(wire),
    )


def _is_leaving(wire: WireNode) -> bool:
    notes = wire.metadata.annotations
    return bool(
        wire.metadata.deletion_timestamp
        or any(taint.marks_removal for taint in wire.spec.taints)
        or notes.keys() & {"weave.works/kured-reboot-in-progress", "cluster.x-k8s.io/delete-machine"}
        or notes.get("machineconfiguration.openshift.io/state") == "Working"
    )
