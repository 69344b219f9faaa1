"""Decodes Services. The scheduler spreads the pods of a Service across nodes and zones."""

from msgspec import field

from ullage.model.wire import ObjectMeta, WireStruct, interned_labels, object_fields
from ullage.model.workload import Service


class _ServiceSpec(WireStruct):
    selector: dict[str, str] = {}


class WireService(WireStruct):
    """The fields of a Service that Ullage reads."""

    metadata: ObjectMeta
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)


def decode_service(wire: WireService) -> Service:
    return Service(*object_fields(wire.metadata, namespaced=True), interned_labels(wire.spec.selector))
