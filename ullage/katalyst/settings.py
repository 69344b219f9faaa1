"""What the agent makes of its flags: typed settings, and where each value comes from."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ullage.katalyst import flag_values, flags
from ullage.katalyst.flags import FLAGS
from ullage.model.katalyst import AgentArgument
from ullage.model.record import Record
from ullage.model.resources import CPU, KATALYST_CPU, KATALYST_MEMORY, MEMORY, Amounts

DEFAULT_ORIGIN = "default"


class HeadroomReporterSettings(Record, frozen=True):
    """Times are in nanoseconds, as in Go."""

    period: int
    window: int
    min_step: Amounts
    max_step: Amounts
    function: str
    argument: str


class NodeMetricReporterSettings(Record, frozen=True):
    period: int
    window: int
    functions: Mapping[str, str]
    arguments: Mapping[str, str]


class ReclaimSettings(Record, frozen=True):
    """The dynamic settings."""

    enabled: bool
    reserve: Amounts
    floor: Amounts
    ignored: Amounts
    eviction_threshold: Mapping[str, float]
    """Pods are evicted once their requests pass the offer by this factor."""


class ArgumentLayer(NamedTuple):
    origin: str
    arguments: Sequence[AgentArgument]


class SettingEntry(NamedTuple):
    """A flag's value, or one key's where they are merged key by key."""

    flag: str
    key: str
    text: str
    origin: str


class AgentSettings(Record, frozen=True):
    """The first three are upstream's ReporterConfiguration."""

    reporters: tuple[str, ...]
    headroom: HeadroomReporterSettings
    node_metric: NodeMetricReporterSettings
    reclaim: ReclaimSettings
    entries: Mapping[tuple[str, str], SettingEntry]
    unread: Sequence[tuple[AgentArgument, str]]
    """Arguments that are left out, each with the reason."""


def uses_env_variable(argument: AgentArgument) -> bool:
    """The kubelet fills it in from the container's environment."""
    return "$(" in (argument.value or "")


def resolve_settings(layers: Iterable[ArgumentLayer]) -> AgentSettings:
    """Within a layer the agent's rules for repeats hold. A later layer replaces a flag, or the keys that it names."""
    defaults = ArgumentLayer(DEFAULT_ORIGIN, [AgentArgument(name, flag.default) for name, flag in FLAGS.items()])
    values: dict[str, Any] = {}
    entries: dict[tuple[str, str], SettingEntry] = {}
    unread = []
    for origin, arguments in (defaults, *layers):
        seen = set()
        for argument in arguments:
            name, text = argument.flag, argument.value or ""
            try:
                value = _read(argument)
            except ValueError as error:
                unread.append((argument, str(error)))
                continue
            texts = {"": text}
            if FLAGS[name].is_keyed:
                value, texts = values.get(name, {}) | value, flag_values.split_resource_list(text)
            elif name in seen and isinstance(value, dict):
                value = values[name] | value
                texts = {"": ",".join(map("=".join, value.items()))}
            elif name in seen and isinstance(value, tuple):
                value = values[name] + value
                texts = {"": ",".join(value)}
            seen.add(name)
            values[name] = value
            entries |= {(name, key): SettingEntry(name, key, written, origin) for key, written in texts.items()}
    return _typed(values, entries, unread)


@lru_cache(256)
def _read(argument: AgentArgument) -> Any:
    if argument.flag not in FLAGS:
        raise ValueError("the agent has no such flag")
    if argument.value is None:
        raise ValueError("it needs a value")
    if uses_env_variable(argument):
        raise ValueError("its value comes from the container's environment")
    if len(argument.value) > flag_values.MAX_LENGTH:
        raise ValueError(f"its value is longer than {flag_values.MAX_LENGTH:,} characters")
    return FLAGS[argument.flag].parse(argument.value)


def _typed(
    values: Mapping[str, Any],
    entries: Mapping[tuple[str, str], SettingEntry],
    unread: Sequence[tuple[AgentArgument, str]],
) -> AgentSettings:
    headroom = (flags.PERIOD, flags.WINDOW, flags.MIN_STEP, flags.MAX_STEP, flags.FUNCTION, flags.ARGUMENT)
    metric = (flags.METRIC_PERIOD, flags.METRIC_WINDOW, flags.METRIC_FUNCTIONS, flags.METRIC_ARGUMENTS)
    threshold = {CPU: values[flags.THRESHOLD][KATALYST_CPU], MEMORY: values[flags.THRESHOLD][KATALYST_MEMORY]}
    return AgentSettings(
        values[flags.REPORTERS],
        HeadroomReporterSettings(*(values[name] for name in headroom)),
        NodeMetricReporterSettings(*(values[name] for name in metric)),
        ReclaimSettings(
            values[flags.ENABLED], values[flags.RESERVE], values[flags.FLOOR], values[flags.IGNORED], threshold
        ),
        entries,
        unread,
    )
