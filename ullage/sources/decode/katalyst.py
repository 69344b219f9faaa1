import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from msgspec import Raw, field

from ullage.katalyst.configs import QOS_CONFIGS
from ullage.katalyst.flags import FLAGS, arguments_in
from ullage.model.katalyst import Agent, Argument, ConfigTarget, KatalystOffer, NodeConfig, QosConfig
from ullage.model.record import Condition, Time
from ullage.model.resources import KATALYST, MEASURED, Amounts, as_scheduled
from ullage.model.selector import parse_selector
from ullage.sources.decode.wire import Metadata, Quantities, Wire, amounts, decode, identity

_AGENT = "katalyst-agent"
_PROGRAM = re.compile(rf"([\w./]*/)?{_AGENT}")
_SHELL = re.compile(r"(\S*/)?(ba|da|a|z)?sh -\w+")
_UNREPLAYED = ("cpuHeadroomConfig", "memoryHeadroomConfig")


class _Offered(Wire):
    allocatable: Quantities = {}


class _Zone(Wire):
    type: str = ""
    name: str = ""
    resources: _Offered = field(default_factory=_Offered)
    children: "tuple[_Zone, ...]" = ()


class _Level(Wire):
    level: str = field(name="QoSLevel", default="")
    generic_usage: Quantities = {}


class _Usage(Wire):
    update_time: Time | None = None
    group_metric: tuple[_Level, ...] = ()


class _OfferStatus(Wire):
    resources: _Offered = field(default_factory=_Offered)
    topology_zone: tuple[_Zone, ...] = ()
    node_metric_status: _Usage = field(default_factory=_Usage)


class WireOffer(Wire):
    metadata: Metadata
    status: _OfferStatus = field(default_factory=_OfferStatus)


def offer(wire: WireOffer) -> KatalystOffer:
    status, usage = wire.status, wire.status.node_metric_status
    return KatalystOffer(
        *identity(wire.metadata, namespaced=False),
        as_scheduled(amounts(status.resources.allocatable)),
        dict(_numa(status.topology_zone)),
        {one.level: _only(MEASURED, one.generic_usage) for one in usage.group_metric},
        usage.update_time,
    )


def _numa(zones: Iterable[_Zone]) -> Iterator[tuple[str, Amounts]]:
    for zone in zones:
        if zone.type == "Numa" and (offered := _only(KATALYST, zone.resources.allocatable)):
            yield zone.name, offered
        yield from _numa(zone.children)


def _only(names: Iterable[str], quantities: Quantities) -> Amounts:
    return amounts({name: quantities[name] for name in sorted(names) if name in quantities})


class _Eviction(Wire):
    reclaimed_resources_eviction_config: dict[str, Any] = {}


class _Config(Wire):
    reclaimed_resource_config: dict[str, Any] = {}
    eviction_config: _Eviction = field(default_factory=_Eviction)


class _Ephemeral(Wire):
    node_names: tuple[str, ...] = ()
    last_duration: str = ""


class _QosSpec(Wire):
    config: _Config = field(default_factory=_Config)
    node_label_selector: str = ""
    priority: int = 0
    ephemeral_selector: _Ephemeral = field(default_factory=_Ephemeral)


class _Type(Wire):
    resource: str = ""


class _Given(Wire):
    config_namespace: str = ""
    config_name: str = ""
    config_type: _Type = field(default_factory=_Type)


class _Status(Wire):
    conditions: tuple[Condition, ...] = ()
    katalyst_custom_config_list: tuple[_Given, ...] = ()


class WireQosConfig(Wire):
    metadata: Metadata
    spec: _QosSpec = field(default_factory=_QosSpec)
    status: _Status = field(default_factory=_Status)


def qos_config(wire: WireQosConfig) -> QosConfig:
    spec, config = wire.spec, wire.spec.config
    fields = config.reclaimed_resource_config | config.eviction_config.reclaimed_resources_eviction_config
    given = {name: fields[flag.field] for name, flag in FLAGS.items() if fields.get(flag.field) is not None}
    verdicts = (one for one in wire.status.conditions if one.type == "Valid" and one.status == "False")
    invalid, selector = next((one.message or one.reason or "no reason given" for one in verdicts), ""), None
    try:
        selector = parse_selector(spec.node_label_selector) if spec.node_label_selector.strip() else None
    except ValueError as error:
        invalid = str(error)
    return QosConfig(
        *identity(wire.metadata, namespaced=True),
        tuple(Argument(name, flag_text(value)) for name, value in given.items()),
        selector,
        spec.priority,
        spec.ephemeral_selector.node_names,
        spec.ephemeral_selector.last_duration,
        invalid,
        tuple(sorted(config.reclaimed_resource_config.keys() - {*_UNREPLAYED, *(one.field for one in FLAGS.values())})),
    )


def flag_text(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={size}" for key, size in value.items())
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class WireNodeConfig(Wire):
    metadata: Metadata
    status: _Status = field(default_factory=_Status)


def node_config(wire: WireNodeConfig) -> NodeConfig:
    given = (one for one in wire.status.katalyst_custom_config_list if one.config_type.resource == QOS_CONFIGS)
    winner = next((f"{one.config_namespace}/{one.config_name}" for one in given), "")
    return NodeConfig(*identity(wire.metadata, namespaced=False), winner)


class _Keys(Wire):
    priority: int = 0
    key_list: tuple[str, ...] = ()


class _TargetSpec(Wire):
    target_type: _Type = field(default_factory=_Type)
    node_label_selector_allowed_key_list: tuple[_Keys, ...] = ()


class WireConfigTarget(Wire):
    metadata: Metadata
    spec: _TargetSpec = field(default_factory=_TargetSpec)


def config_target(wire: WireConfigTarget) -> ConfigTarget:
    keys = {one.priority: one.key_list for one in wire.spec.node_label_selector_allowed_key_list}
    return ConfigTarget(*identity(wire.metadata, namespaced=True), wire.spec.target_type.resource, keys)


class _Container(Wire):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _PodSpec(Wire):
    containers: tuple[_Container, ...] = ()


class _Template(Wire):
    spec: _PodSpec = field(default_factory=_PodSpec)


def agent(metadata: Metadata, template: Raw) -> Agent | None:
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
        (at for at, word in enumerate(words) if _PROGRAM.fullmatch(word) and not any(arguments_in(words[:at]))),
        split - 1 if "--" in words[:split] else -1,
    )
    own = ["" if at <= start else word for at, word in enumerate(words)]
    lists = {"command": own[:split], "args": own[split:]}
    arguments = tuple(argument for name, words in lists.items() for argument in arguments_in(words, name))
    lengths = {name: len(words) for name, words in lists.items()}
    return Agent(container.name, position, container.image, () if scripted else arguments, lengths, scripted)
