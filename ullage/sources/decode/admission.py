from msgspec import field

from ullage.model.admission import AaqConfig, Bounds, LimitRange, Namespace, PriorityClass, RuntimeClass
from ullage.model.placement import Toleration
from ullage.model.selector import Selector
from ullage.sources.decode.wire import Metadata, Quantities, Wire, amounts, identity


class WireNamespace(Wire):
    metadata: Metadata


def namespace(wire: WireNamespace) -> Namespace:
    metadata = wire.metadata
    metadata.labels = {"kubernetes.io/metadata.name": metadata.name} | metadata.labels
    annotations = {key: value for key, value in metadata.annotations.items() if "last-applied" not in key}
    return Namespace(*identity(metadata, namespaced=False), annotations)


class _Bounds(Wire):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    max_limit_request_ratio: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}


class _LimitRangeSpec(Wire):
    limits: tuple[_Bounds, ...] = ()


class WireLimitRange(Wire):
    metadata: Metadata
    spec: _LimitRangeSpec = field(default_factory=_LimitRangeSpec)


def limit_range(wire: WireLimitRange) -> LimitRange:
    return LimitRange(*identity(wire.metadata, namespaced=True), tuple(map(_bounds, wire.spec.limits)))


def _bounds(wire: _Bounds) -> Bounds:
    limits = wire.max | wire.default if wire.type == "Container" else {}
    requests = wire.min | limits | wire.default_request if wire.type == "Container" else {}
    return Bounds(wire.type, *map(amounts, (wire.min, wire.max, wire.max_limit_request_ratio, limits, requests)))


class WirePriorityClass(Wire):
    metadata: Metadata
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


def priority_class(wire: WirePriorityClass) -> PriorityClass:
    return PriorityClass(
        *identity(wire.metadata, namespaced=False), wire.value, wire.global_default, wire.preemption_policy
    )


class _Overhead(Wire):
    pod_fixed: Quantities = {}


class _Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class WireRuntimeClass(Wire):
    metadata: Metadata
    scheduling: _Scheduling = field(default_factory=_Scheduling)
    overhead: _Overhead = field(default_factory=_Overhead)


def runtime_class(wire: WireRuntimeClass) -> RuntimeClass:
    overhead, rules = amounts(wire.overhead.pod_fixed), wire.scheduling
    return RuntimeClass(*identity(wire.metadata, namespaced=False), overhead, rules.node_selector, rules.tolerations)


class _Calculator(Wire):
    config_name: str = "DedicatedVirtualResources"


class _Configuration(Wire):
    vmi_calculator_configuration: _Calculator | None = None
    sidecar_evaluators: tuple[Wire, ...] = ()
    allow_application_aware_cluster_resource_quota: bool = False


class _AaqSpec(Wire):
    namespace_selector: Selector | None = None
    configuration: _Configuration = field(default_factory=_Configuration)


class WireAaq(Wire):
    metadata: Metadata
    spec: _AaqSpec = field(default_factory=_AaqSpec)


def aaq(wire: WireAaq) -> AaqConfig:
    settings = wire.spec.configuration
    calculator = settings.vmi_calculator_configuration
    return AaqConfig(
        *identity(wire.metadata, namespaced=False),
        gated_namespaces=wire.spec.namespace_selector,
        vm_mode=calculator.config_name if calculator else "",
        sidecars=len(settings.sidecar_evaluators),
        cluster_quotas=settings.allow_application_aware_cluster_resource_quota,
    )
