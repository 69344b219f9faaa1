from msgspec import field

from ullage.model.admission import AaqConfig, LimitRange, LimitRangeItem, Namespace, PriorityClass, RuntimeClass
from ullage.model.placement import Toleration
from ullage.model.selector import Selector
from ullage.model.wire import ObjectMeta, Quantities, WireStruct, object_fields, parse_amounts


class WireNamespace(WireStruct):
    metadata: ObjectMeta


def decode_namespace(wire: WireNamespace) -> Namespace:
    metadata = wire.metadata
    metadata.labels = {"kubernetes.io/metadata.name": metadata.name} | metadata.labels
    annotations = {key: value for key, value in metadata.annotations.items() if "last-applied" not in key}
    return Namespace(*object_fields(metadata, namespaced=False), annotations)


class _Bounds(WireStruct):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    max_limit_request_ratio: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}


class _LimitRangeSpec(WireStruct):
    limits: tuple[_Bounds, ...] = ()


class WireLimitRange(WireStruct):
    metadata: ObjectMeta
    spec: _LimitRangeSpec = field(default_factory=_LimitRangeSpec)


def decode_limit_range(wire: WireLimitRange) -> LimitRange:
    return LimitRange(*object_fields(wire.metadata, namespaced=True), tuple(map(_bounds, wire.spec.limits)))


def _bounds(wire: _Bounds) -> LimitRangeItem:
    limits = wire.max | wire.default if wire.type == "Container" else {}
    requests = wire.min | limits | wire.default_request if wire.type == "Container" else {}
    return LimitRangeItem(
        wire.type, *map(parse_amounts, (wire.min, wire.max, wire.max_limit_request_ratio, limits, requests))
    )


class WirePriorityClass(WireStruct):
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
    metadata: ObjectMeta
    scheduling: _Scheduling = field(default_factory=_Scheduling)
    overhead: _Overhead = field(default_factory=_Overhead)


def decode_runtime_class(wire: WireRuntimeClass) -> RuntimeClass:
    overhead, rules = parse_amounts(wire.overhead.pod_fixed), wire.scheduling
    return RuntimeClass(
        *object_fields(wire.metadata, namespaced=False), overhead, rules.node_selector, rules.tolerations
    )


class _Calculator(WireStruct):
    config_name: str = "DedicatedVirtualResources"


class _Configuration(WireStruct):
    vmi_calculator_configuration: _Calculator | None = None
    sidecar_evaluators: tuple[WireStruct, ...] = ()
    allow_application_aware_cluster_resource_quota: bool = False


class _AaqSpec(WireStruct):
    namespace_selector: Selector | None = None
    configuration: _Configuration = field(default_factory=_Configuration)


class WireAaq(WireStruct):
    metadata: ObjectMeta
    spec: _AaqSpec = field(default_factory=_AaqSpec)


def decode_aaq(wire: WireAaq) -> AaqConfig:
    settings = wire.spec.configuration
    calculator = settings.vmi_calculator_configuration
    return AaqConfig(
        *object_fields(wire.metadata, namespaced=False),
        gated_namespaces=wire.spec.namespace_selector,
        vm_mode=calculator.config_name if calculator else "",
        sidecars=len(settings.sidecar_evaluators),
        cluster_quotas=settings.allow_application_aware_cluster_resource_quota,
    )
