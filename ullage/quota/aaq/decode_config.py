"""Decodes the AAQ object, which configures application-aware-quota for the whole cluster."""

from msgspec import field

from ullage.model.admission import AaqConfig
from ullage.model.selector import Selector
from ullage.model.wire import ObjectMeta, WireStruct, object_fields


class _CalculatorConfiguration(WireStruct):
    config_name: str = "DedicatedVirtualResources"


class _Configuration(WireStruct):
    vmi_calculator_configuration: _CalculatorConfiguration | None = None
    sidecar_evaluators: tuple[WireStruct, ...] = ()
    allow_application_aware_cluster_resource_quota: bool = False


class _AaqSpec(WireStruct):
    namespace_selector: Selector | None = None
    configuration: _Configuration = field(default_factory=_Configuration)


class WireAaq(WireStruct):
    """The fields of the AAQ object that Ullage reads."""

    metadata: ObjectMeta
    spec: _AaqSpec = field(default_factory=_AaqSpec)


def decode_aaq(wire: WireAaq) -> AaqConfig:
    configuration = wire.spec.configuration
    calculator = configuration.vmi_calculator_configuration
    return AaqConfig(
        *object_fields(wire.metadata, namespaced=False),
        gated_namespaces=wire.spec.namespace_selector,
        vm_mode=calculator.config_name if calculator else "",
        sidecars=len(configuration.sidecar_evaluators),
        cluster_quotas=configuration.allow_application_aware_cluster_resource_quota,
    )
