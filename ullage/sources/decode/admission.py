"""Decodes the objects that admission applies to a new pod: Namespace, LimitRange, PriorityClass and RuntimeClass."""

from msgspec import field

from ullage.model.admission import LimitRange, LimitRangeItem, Namespace, PriorityClass, RuntimeClass
from ullage.model.placement import Toleration
from ullage.model.wire import ObjectMeta, Quantities, WireStruct, object_fields, parse_amounts


class WireNamespace(WireStruct):
    """The fields of a Namespace that Ullage reads."""

    metadata: ObjectMeta


def decode_namespace(wire: WireNamespace) -> Namespace:
    metadata = wire.metadata
    # The API server adds this label. A Namespace in a file may not have it yet.
    metadata.labels = {"kubernetes.io/metadata.name": metadata.name} | metadata.labels
    annotations = {key: value for key, value in metadata.annotations.items() if "last-applied" not in key}
    return Namespace(*object_fields(metadata, namespaced=False), annotations)


class _LimitRangeItem(WireStruct):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    max_limit_request_ratio: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}


class _LimitRangeSpec(WireStruct):
    limits: tuple[_LimitRangeItem, ...] = ()


class WireLimitRange(WireStruct):
    """The fields of a LimitRange that Ullage reads."""

    metadata: ObjectMeta
    spec: _LimitRangeSpec = field(default_factory=_LimitRangeSpec)


def decode_limit_range(wire: WireLimitRange) -> LimitRange:
    items = tuple(_decode_limit_range_item(item) for item in wire.spec.limits)
    return LimitRange(*object_fields(wire.metadata, namespaced=True), items)


def _decode_limit_range_item(wire: _LimitRangeItem) -> LimitRangeItem:
    """Return the item with the defaults that the API server fills in, since a file may not have them."""
    default_limits: Quantities = {}
    default_requests: Quantities = {}
    if wire.type == "Container":
        default_limits = wire.max | wire.default
        default_requests = wire.min | default_limits | wire.default_request
    return LimitRangeItem(
        wire.type,
        parse_amounts(wire.min),
        parse_amounts(wire.max),
        parse_amounts(wire.max_limit_request_ratio),
        parse_amounts(default_limits),
        parse_amounts(default_requests),
    )


class WirePriorityClass(WireStruct):
    """The fields of a PriorityClass that Ullage reads."""

    metadata: ObjectMeta
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


def decode_priority_class(wire: WirePriorityClass) -> PriorityClass:
    return PriorityClass(
        *object_fields(wire.metadata, namespaced=False), wire.value, wire.global_default, wire.preemption_policy
    )


class _Overhead(WireStruct):
    pod_fixed: Quantities = {}


class _Scheduling(WireStruct):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class WireRuntimeClass(WireStruct):
    """The fields of a RuntimeClass that Ullage reads."""

    metadata: ObjectMeta
    scheduling: _Scheduling = field(default_factory=_Scheduling)
    overhead: _Overhead = field(default_factory=_Overhead)


def decode_runtime_class(wire: WireRuntimeClass) -> RuntimeClass:
    return RuntimeClass(
        *object_fields(wire.metadata, namespaced=False),
        parse_amounts(wire.overhead.pod_fixed),
        wire.scheduling.node_selector,
        wire.scheduling.tolerations,
    )
