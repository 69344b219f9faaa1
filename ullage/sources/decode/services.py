"""Decodes Services. The scheduler spreads the pods of a Service across nodes and zones, and quotas count them."""

from msgspec import field

from ullage.model.wire import ObjectMeta, WireStruct, interned_labels, object_fields
from ullage.model.workload import Service


class _Port(WireStruct):
    node_port: int = 0


class _ServiceSpec(WireStruct):
    selector: dict[str, str] = {}
    type: str = "ClusterIP"
    ports: tuple[_Port, ...] = ()
    allocate_load_balancer_node_ports: bool = True


class WireService(WireStruct):
    """The fields of a Service that Ullage reads."""

    metadata: ObjectMeta
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)


def decode_service(wire: WireService) -> Service:
    return Service(
        *object_fields(wire.metadata, namespaced=True),
        interned_labels(wire.spec.selector),
        is_load_balancer=wire.spec.type == "LoadBalancer",
        node_ports=_count_node_ports(wire.spec),
    )


def _count_node_ports(spec: _ServiceSpec) -> int:
    if spec.type == "LoadBalancer" and not spec.allocate_load_balancer_node_ports:
        return sum(1 for port in spec.ports if port.node_port)
    return len(spec.ports) if spec.type in ("NodePort", "LoadBalancer") else 0
