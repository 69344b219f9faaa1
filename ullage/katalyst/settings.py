"""Turns the Katalyst agent's arguments into typed settings, and records where each value came from."""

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
    """How the agent smooths a node's spare capacity (its raw headroom) before it reports that capacity."""

    period: int
    """The time between samples, in nanoseconds."""
    window: int
    """How far back samples are aggregated, in nanoseconds."""
    min_step: Amounts
    """The report does not move for a difference smaller than this."""
    max_step: Amounts
    """The report moves by at most this much in one period."""
    function: str
    """The aggregate: "percentile" or "average". The agent treats any other text as "average"."""
    argument: str
    """Which percentile to take."""


class NodeMetricReporterSettings(Record, frozen=True):
    """How the agent smooths a node's usage. Times are in nanoseconds, and each resource has its own aggregate."""

    period: int
    window: int
    functions: Mapping[str, str]
    arguments: Mapping[str, str]


class ReclaimSettings(Record, frozen=True):
    """The dynamic settings, which an AdminQoSConfiguration can override on each node."""

    enabled: bool
    reserve: Amounts
    """The agent subtracts this from the smoothed headroom."""
    floor: Amounts
    """The agent never reports less than this."""
    ignored: Amounts
    """If the report for either resource is no more than this, allocatable becomes 0 for both."""
    eviction_threshold: Mapping[str, float]
    """Reclaimed pods are evicted once their requests exceed allocatable times this factor."""


class ArgumentLayer(NamedTuple):
    """The arguments from one place, such as the DaemonSet or a file of Helm values."""

    origin: str
    arguments: Sequence[AgentArgument]


class SettingEntry(NamedTuple):
    """One value as it was written, and where it came from. The field names are the columns of `reporter show`'s CSV."""

    flag: str
    key: str
    """The resource, if the flag's value is a list of resources; otherwise empty."""
    text: str
    origin: str


class SkippedArgument(NamedTuple):
    """An argument that the settings leave out, because its value is invalid or can't be known."""

    argument: AgentArgument
    reason: str


class AgentSettings(Record, frozen=True):
    """The settings that an agent runs with. The first three fields are Katalyst's ReporterConfiguration."""

    reporters: tuple[str, ...]
    headroom: HeadroomReporterSettings
    node_metric: NodeMetricReporterSettings
    reclaim: ReclaimSettings
    entries: Mapping[tuple[str, str], SettingEntry]
    """Each value as it was written, by flag and key."""
    skipped: Sequence[SkippedArgument]


def uses_env_variable(argument: AgentArgument) -> bool:
    """Return whether the value has a `$(NAME)`, which the kubelet fills in from the container's environment."""
    return "$(" in (argument.value or "")


def resolve_settings(layers: Iterable[ArgumentLayer]) -> AgentSettings:
    """Return the settings that result from applying each layer in turn to the agent's defaults.

    A later layer replaces a flag's value. In a list of resources it replaces only the keys that it names.
    If one layer repeats a flag, the agent's own rules hold: maps are merged, lists are joined, else the last one wins.
    """
    defaults = ArgumentLayer(DEFAULT_ORIGIN, [AgentArgument(name, flag.default) for name, flag in FLAGS.items()])
    values: dict[str, Any] = {}
    entries: dict[tuple[str, str], SettingEntry] = {}
    skipped = []
    for layer in (defaults, *layers):
        seen_in_layer = set()
        for argument in layer.arguments:
            try:
                value = _parse_value(argument)
            except ValueError as error:
                skipped.append(SkippedArgument(argument, str(error)))
                continue
            name = argument.flag
            text = argument.value or ""
            text_by_key = {"": text}
            if FLAGS[name].is_keyed:
                value = values.get(name, {}) | value
                text_by_key = flag_values.split_resource_list(text)
            elif name in seen_in_layer and isinstance(value, dict):
                value = values[name] | value
                text_by_key = {"": ",".join(f"{key}={item}" for key, item in value.items())}
            elif name in seen_in_layer and isinstance(value, tuple):
                value = values[name] + value
                text_by_key = {"": ",".join(value)}
            seen_in_layer.add(name)
            values[name] = value
            for key, written in text_by_key.items():
                entries[name, key] = SettingEntry(name, key, written, layer.origin)
    return _build_settings(values, entries, skipped)


@lru_cache(256)
def _parse_value(argument: AgentArgument) -> Any:
    if argument.flag not in FLAGS:
        raise ValueError("the agent has no such flag")
    if argument.value is None:
        raise ValueError("it needs a value")
    if uses_env_variable(argument):
        raise ValueError("its value comes from the container's environment")
    if len(argument.value) > flag_values.MAX_LENGTH:
        raise ValueError(f"its value is longer than {flag_values.MAX_LENGTH:,} characters")
    return FLAGS[argument.flag].parse(argument.value)


def _build_settings(
    values: Mapping[str, Any], entries: Mapping[tuple[str, str], SettingEntry], skipped: Sequence[SkippedArgument]
) -> AgentSettings:
    threshold = values[flags.THRESHOLD]
    return AgentSettings(
        reporters=values[flags.REPORTERS],
        headroom=HeadroomReporterSettings(
            period=values[flags.PERIOD],
            window=values[flags.WINDOW],
            min_step=values[flags.MIN_STEP],
            max_step=values[flags.MAX_STEP],
            function=values[flags.FUNCTION],
            argument=values[flags.ARGUMENT],
        ),
        node_metric=NodeMetricReporterSettings(
            period=values[flags.METRIC_PERIOD],
            window=values[flags.METRIC_WINDOW],
            functions=values[flags.METRIC_FUNCTIONS],
            arguments=values[flags.METRIC_ARGUMENTS],
        ),
        reclaim=ReclaimSettings(
            enabled=values[flags.ENABLED],
            reserve=values[flags.RESERVE],
            floor=values[flags.FLOOR],
            ignored=values[flags.IGNORED],
            eviction_threshold={CPU: threshold[KATALYST_CPU], MEMORY: threshold[KATALYST_MEMORY]},
        ),
        entries=entries,
        skipped=skipped,
    )
