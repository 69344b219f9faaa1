"""Decodes Katalyst's custom resources: what each node offers, and the dynamic configuration of its agents."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import field

from ullage.katalyst.flags import FLAGS
from ullage.model.katalyst import (
    AdminQoSConfiguration,
    AgentArgument,
    CustomNodeConfig,
    CustomNodeResource,
    KatalystCustomConfig,
)
from ullage.model.record import Condition, Time
from ullage.model.resources import KATALYST_RESOURCES, MEASURED_RESOURCES, Amounts, round_like_scheduler
from ullage.model.selector import parse_selector
from ullage.model.wire import ObjectMeta, Quantities, WireStruct, object_fields, parse_amounts

QOS_CONFIG_RESOURCE = "adminqosconfigurations"
_FIELDS_WITHOUT_A_FLAG = ("cpuHeadroomConfig", "memoryHeadroomConfig")
"""Valid fields of `reclaimedResourceConfig` that Ullage does not model."""


class _Resources(WireStruct):
    allocatable: Quantities = {}


class _TopologyZone(WireStruct):
    type: str = ""
    name: str = ""
    resources: _Resources = field(default_factory=_Resources)
    children: "tuple[_TopologyZone, ...]" = ()


class _GroupMetric(WireStruct):
    qos_level: str = field(name="QoSLevel", default="")
    generic_usage: Quantities = {}


class _NodeMetricStatus(WireStruct):
    update_time: Time | None = None
    group_metric: tuple[_GroupMetric, ...] = ()


class _NodeResourceStatus(WireStruct):
    resources: _Resources = field(default_factory=_Resources)
    topology_zone: tuple[_TopologyZone, ...] = ()
    node_metric_status: _NodeMetricStatus = field(default_factory=_NodeMetricStatus)


class WireCustomNodeResource(WireStruct):
    """The fields that Ullage reads of a CustomNodeResource, in which an agent reports on its node."""

    metadata: ObjectMeta
    status: _NodeResourceStatus = field(default_factory=_NodeResourceStatus)


def decode_custom_node_resource(wire: WireCustomNodeResource) -> CustomNodeResource:
    status = wire.status
    metrics = status.node_metric_status
    return CustomNodeResource(
        *object_fields(wire.metadata, namespaced=False),
        round_like_scheduler(parse_amounts(status.resources.allocatable)),
        dict(_numa_amounts(status.topology_zone)),
        {group.qos_level: _parse_only(MEASURED_RESOURCES, group.generic_usage) for group in metrics.group_metric},
        metrics.update_time,
    )


def _numa_amounts(zones: Iterable[_TopologyZone]) -> Iterator[tuple[str, Amounts]]:
    """Yield the name and the reclaimed resources of each NUMA node, at any depth of the topology."""
    for zone in zones:
        if zone.type == "Numa" and (amounts := _parse_only(KATALYST_RESOURCES, zone.resources.allocatable)):
            yield zone.name, amounts
        yield from _numa_amounts(zone.children)


def _parse_only(resources: Iterable[str], quantities: Quantities) -> Amounts:
    return parse_amounts({name: quantities[name] for name in sorted(resources) if name in quantities})


class _EvictionConfig(WireStruct):
    reclaimed_resources_eviction_config: dict[str, Any] = {}


class _QosSettings(WireStruct):
    reclaimed_resource_config: dict[str, Any] = {}
    eviction_config: _EvictionConfig = field(default_factory=_EvictionConfig)


class _EphemeralSelector(WireStruct):
    node_names: tuple[str, ...] = ()
    last_duration: str = ""


class _QosSpec(WireStruct):
    config: _QosSettings = field(default_factory=_QosSettings)
    node_label_selector: str = ""
    priority: int = 0
    ephemeral_selector: _EphemeralSelector = field(default_factory=_EphemeralSelector)


class _QosStatus(WireStruct):
    conditions: tuple[Condition, ...] = ()


class WireQosConfig(WireStruct):
    """The fields that Ullage reads of an AdminQoSConfiguration, which overrides some of the agent's flags."""

    metadata: ObjectMeta
    spec: _QosSpec = field(default_factory=_QosSpec)
    status: _QosStatus = field(default_factory=_QosStatus)


def decode_qos_config(wire: WireQosConfig) -> AdminQoSConfiguration:
    spec = wire.spec
    why_invalid = _why_controller_rejected(wire.status)
    selector = None
    if spec.node_label_selector.strip():
        try:
            selector = parse_selector(spec.node_label_selector)
        except ValueError as error:
            why_invalid = str(error)
    known_fields = {*_FIELDS_WITHOUT_A_FLAG, *(flag.qos_field for flag in FLAGS.values())}
    unknown_fields = sorted(spec.config.reclaimed_resource_config.keys() - known_fields)
    return AdminQoSConfiguration(
        *object_fields(wire.metadata, namespaced=True),
        tuple(_flag_overrides(spec.config)),
        selector,
        spec.priority,
        spec.ephemeral_selector.node_names,
        spec.ephemeral_selector.last_duration,
        why_invalid,
        tuple(unknown_fields),
    )


def _why_controller_rejected(status: _QosStatus) -> str:
    for condition in status.conditions:
        if condition.type == "Valid" and condition.status == "False":
            return condition.message or condition.reason or "no reason given"
    return ""


def _flag_overrides(settings: _QosSettings) -> Iterator[AgentArgument]:
    """Yield each setting as the command-line argument that it overrides."""
    values = settings.reclaimed_resource_config | settings.eviction_config.reclaimed_resources_eviction_config
    for name, flag in FLAGS.items():
        value = values.get(flag.qos_field)
        if value is not None:
            yield AgentArgument(name, format_flag_value(value))


def format_flag_value(value: object) -> str:
    """Return a value from YAML as it would be written on the agent's command line, such as `cpu=1,memory=2Gi`."""
    if isinstance(value, dict):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list):
        return ",".join(map(str, value))
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value)


class _ConfigType(WireStruct):
    resource: str = ""


class _AppliedConfig(WireStruct):
    config_namespace: str = ""
    config_name: str = ""
    config_type: _ConfigType = field(default_factory=_ConfigType)


class _NodeConfigStatus(WireStruct):
    katalyst_custom_config_list: tuple[_AppliedConfig, ...] = ()


class WireNodeConfig(WireStruct):
    """The fields that Ullage reads of a CustomNodeConfig, which lists the configurations that apply to a node."""

    metadata: ObjectMeta
    status: _NodeConfigStatus = field(default_factory=_NodeConfigStatus)


def decode_node_config(wire: WireNodeConfig) -> CustomNodeConfig:
    applied_keys = (
        f"{config.config_namespace}/{config.config_name}"
        for config in wire.status.katalyst_custom_config_list
        if config.config_type.resource == QOS_CONFIG_RESOURCE
    )
    return CustomNodeConfig(*object_fields(wire.metadata, namespaced=False), next(applied_keys, ""))


class _AllowedKeys(WireStruct):
    priority: int = 0
    key_list: tuple[str, ...] = ()


class _CustomConfigSpec(WireStruct):
    target_type: _ConfigType = field(default_factory=_ConfigType)
    node_label_selector_allowed_key_list: tuple[_AllowedKeys, ...] = ()


class WireKatalystCustomConfig(WireStruct):
    """The fields that Ullage reads of a KatalystCustomConfig, which turns on one type of dynamic configuration."""

    metadata: ObjectMeta
    spec: _CustomConfigSpec = field(default_factory=_CustomConfigSpec)


def decode_config_target(wire: WireKatalystCustomConfig) -> KatalystCustomConfig:
    spec = wire.spec
    allowed_keys = {entry.priority: entry.key_list for entry in spec.node_label_selector_allowed_key_list}
    return KatalystCustomConfig(*object_fields(wire.metadata, namespaced=True), spec.target_type.resource, allowed_keys)
