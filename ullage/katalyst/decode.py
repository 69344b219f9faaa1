import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from msgspec import Raw, field

from ullage.katalyst.flags import FLAGS, parse_arguments
from ullage.model.katalyst import (
    AdminQoSConfiguration,
    AgentArgument,
    CustomNodeConfig,
    CustomNodeResource,
    KatalystAgent,
    KatalystCustomConfig,
)
from ullage.model.record import Condition, Time
from ullage.model.resources import KATALYST_RESOURCES, MEASURED_RESOURCES, Amounts, round_like_scheduler
from ullage.model.selector import parse_selector
from ullage.model.wire import ObjectMeta, Quantities, WireStruct, decode, object_fields, parse_amounts

QOS_CONFIG_RESOURCE = "adminqosconfigurations"
_AGENT = "katalyst-agent"
_PROGRAM = re.compile(rf"([\w./]*/)?{_AGENT}")
_SHELL = re.compile(r"(\S*/)?(ba|da|a|z)?sh -\w+")
_UNREPLAYED = ("cpuHeadroomConfig", "memoryHeadroomConfig")


class _Offered(WireStruct):
    allocatable: Quantities = {}


class _Zone(WireStruct):
    type: str = ""
    name: str = ""
    resources: _Offered = field(default_factory=_Offered)
    children: "tuple[_Zone, ...]" = ()


class _Level(WireStruct):
    level: str = field(name="QoSLevel", default="")
    generic_usage: Quantities = {}


class _Usage(WireStruct):
    update_time: Time | None = None
    group_metric: tuple[_Level, ...] = ()


class _OfferStatus(WireStruct):
    resources: _Offered = field(default_factory=_Offered)
    topology_zone: tuple[_Zone, ...] = ()
    node_metric_status: _Usage = field(default_factory=_Usage)


class WireCustomNodeResource(WireStruct):
    metadata: ObjectMeta
    status: _OfferStatus = field(default_factory=_OfferStatus)


def decode_custom_node_resource(wire: WireCustomNodeResource) -> CustomNodeResource:
    status, usage = wire.status, wire.status.node_metric_status
    return CustomNodeResource(
        *object_fields(wire.metadata, namespaced=False),
        round_like_scheduler(parse_amounts(status.resources.allocatable)),
        dict(_numa(status.topology_zone)),
        {one.level: _only(MEASURED_RESOURCES, one.generic_usage) for one in usage.group_metric},
        usage.update_time,
    )


def _numa(zones: Iterable[_Zone]) -> Iterator[tuple[str, Amounts]]:
    for zone in zones:
        if zone.type == "Numa" and (offered := _only(KATALYST_RESOURCES, zone.resources.allocatable)):
            yield zone.name, offered
        yield from _numa(zone.children)


def _only(names: Iterable[str], quantities: Quantities) -> Amounts:
    return parse_amounts({name: quantities[name] for name in sorted(names) if name in quantities})


class _Eviction(WireStruct):
    reclaimed_resources_eviction_config: dict[str, Any] = {}


class _Config(WireStruct):
    reclaimed_resource_config: dict[str, Any] = {}
    eviction_config: _Eviction = field(default_factory=_Eviction)


class _Ephemeral(WireStruct):
    node_names: tuple[str, ...] = ()
    last_duration: str = ""


class _QosSpec(WireStruct):
    config: _Config = field(default_factory=_Config)
    node_label_selector: str = ""
    priority: int = 0
    ephemeral_selector: _Ephemeral = field(default_factory=_Ephemeral)


class _Type(WireStruct):
    resource: str = ""


class _Given(WireStruct):
    config_namespace: str = ""
    config_name: str = ""
    config_type: _Type = field(default_factory=_Type)


class _Status(WireStruct):
    conditions: tuple[Condition, ...] = ()
    katalyst_custom_config_list: tuple[_Given, ...] = ()


class WireQosConfig(WireStruct):
    metadata: ObjectMeta
    spec: _QosSpec = field(default_factory=_QosSpec)
    status: _Status = field(default_factory=_Status)


def decode_qos_config(wire: WireQosConfig) -> AdminQoSConfiguration:
    spec, config = wire.spec, wire.spec.config
    fields = config.reclaimed_resource_config | config.eviction_config.reclaimed_resources_eviction_config
    given = {name: fields[flag.qos_field] for name, flag in FLAGS.items() if fields.get(flag.qos_field) is not None}
    verdicts = (one for one in wire.status.conditions if one.type == "Valid" and one.status == "False")
    invalid, selector = next((one.message or one.reason or "no reason given" for one in verdicts), ""), None
    try:
        selector = parse_selector(spec.node_label_selector) if spec.node_label_selector.strip() else None
    except ValueError as error:
        invalid = str(error)
    return AdminQoSConfiguration(
        *object_fields(wire.metadata, namespaced=True),
        tuple(AgentArgument(name, format_flag_value(value)) for name, value in given.items()),
        selector,
        spec.priority,
        spec.ephemeral_selector.node_names,
        spec.ephemeral_selector.last_duration,
        invalid,
        tuple(
            sorted(config.reclaimed_resource_config.keys() - {*_UNREPLAYED, *(one.qos_field for one in FLAGS.values())})
        ),
    )


def format_flag_value(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={size}" for key, size in value.items())
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class WireNodeConfig(WireStruct):
    metadata: ObjectMeta
    status: _Status = field(default_factory=_Status)


def decode_node_config(wire: WireNodeConfig) -> CustomNodeConfig:
    given = (one for one in wire.status.katalyst_custom_config_list if one.config_type.resource == QOS_CONFIG_RESOURCE)
    winner = next((f"{one.config_namespace}/{one.config_name}" for one in given), "")
    return CustomNodeConfig(*object_fields(wire.metadata, namespaced=False), winner)


class _Keys(WireStruct):
    priority: int = 0
    key_list: tuple[str, ...] = ()


class _TargetSpec(WireStruct):
    target_type: _Type = field(default_factory=_Type)
    node_label_selector_allowed_key_list: tuple[_Keys, ...] = ()


class WireConfigTarget(WireStruct):
    metadata: ObjectMeta
    spec: _TargetSpec = field(default_factory=_TargetSpec)


def decode_config_target(wire: WireConfigTarget) -> KatalystCustomConfig:
    keys = {one.priority: one.key_list for one in wire.spec.node_label_selector_allowed_key_list}
    return KatalystCustomConfig(*object_fields(wire.metadata, namespaced=True), wire.spec.target_type.resource, keys)


class _Container(WireStruct):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _PodSpec(WireStruct):
    containers: tuple[_Container, ...] = ()


class _Template(WireStruct):
    spec: _PodSpec = field(default_factory=_PodSpec)


def decode_agent(metadata: ObjectMeta, template: Raw) -> KatalystAgent | None:
    """Of a DaemonSet. Its name depends on the Helm release, so it is known by its container or its label."""
    labelled = metadata.labels.get("app") == _AGENT
    if not template or not (labelled or _AGENT.encode() in bytes(template)):
        return None
    containers = decode(template, _Template).spec.containers
    named = [at for at, one in enumerate(containers) if one.name == _AGENT or "".join(one.command[:1]).endswith(_AGENT)]
    if not (named or (labelled and containers)):
        return None
    container = containers[position := named[0] if named else 0]
    words, split = [*container.command, *container.args], len(container.command)
    scripted = any(_SHELL.fullmatch(word) for word in map(" ".join, pairwise(words)))
    # What comes before the agent's own name belongs to a wrapper such as tini.
    start = next(
        (at for at, word in enumerate(words) if _PROGRAM.fullmatch(word) and not any(parse_arguments(words[:at]))),
        split - 1 if "--" in words[:split] else -1,
    )
    own = ["" if at <= start else word for at, word in enumerate(words)]
    lists = {"command": own[:split], "args": own[split:]}
    arguments = tuple(argument for name, words in lists.items() for argument in parse_arguments(words, name))
    lengths = {name: len(words) for name, words in lists.items()}
    return KatalystAgent(container.name, position, container.image, () if scripted else arguments, lengths, scripted)
