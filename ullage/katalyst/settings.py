"""What the agent makes of its flags: typed settings, and where each value comes from."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ullage.katalyst import flags, syntax
from ullage.katalyst.flags import FLAGS
from ullage.model.katalyst import Argument
from ullage.model.record import Record
from ullage.model.resources import CPU, KATALYST_CPU, KATALYST_MEMORY, MEMORY, Amounts

DEFAULT = "default"


class HeadroomReporter(Record, frozen=True):
    """Times are in nanoseconds, as in Go."""

    period: int
    window: int
    min_step: Amounts
    max_step: Amounts
    function: str
    argument: str


class NodeMetricReporter(Record, frozen=True):
    period: int
    window: int
    functions: Mapping[str, str]
    arguments: Mapping[str, str]


class Reclaim(Record, frozen=True):
    """The dynamic settings."""

    enabled: bool
    reserve: Amounts
    floor: Amounts
    ignored: Amounts
    threshold: Mapping[str, float]
    """Pods are evicted once their requests pass the offer by this factor."""


class Layer(NamedTuple):
    origin: str
    arguments: Sequence[Argument]


class Entry(NamedTuple):
    """A flag's value, or one key's where they are merged key by key."""

    flag: str
    key: str
    text: str
    origin: str


class Settings(Record, frozen=True):
    """The first three are upstream's ReporterConfiguration."""

    reporters: tuple[str, ...]
    headroom: HeadroomReporter
    node_metric: NodeMetricReporter
    reclaim: Reclaim
    entries: Mapping[tuple[str, str], Entry]
    unread: Sequence[tuple[Argument, str]]
    """Arguments that are left out, each with the reason."""


def is_variable(argument: Argument) -> bool:
    """The kubelet fills it in from the container's environment."""
    return "$(" in (argument.value or "")


def resolve(layers: Iterable[Layer]) -> Settings:
    """Within a layer the agent's rules for repeats hold. A later layer replaces a flag, or the keys that it names."""
    defaults = Layer(DEFAULT, [Argument(name, flag.default) for name, flag in FLAGS.items()])
    values: dict[str, Any] = {}
    entries: dict[tuple[str, str], Entry] = {}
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
                value, texts = values.get(name, {}) | value, syntax.written_resources(text)
            elif name in seen and isinstance(value, dict):
                value = values[name] | value
                texts = {"": ",".join(map("=".join, value.items()))}
            elif name in seen and isinstance(value, tuple):
                value = values[name] + value
                texts = {"": ",".join(value)}
            seen.add(name)
            values[name] = value
            entries |= {(name, key): Entry(name, key, written, origin) for key, written in texts.items()}
    return _typed(values, entries, unread)


@lru_cache(256)
def _read(argument: Argument) -> Any:
    if argument.flag not in FLAGS:
        raise ValueError("the agent has no such flag")
    if argument.value is None:
        raise ValueError("it needs a value")
    if is_variable(argument):
        raise ValueError("its value comes from the container's environment")
    if len(argument.value) > syntax.MAX_LENGTH:
        raise ValueError(f"its value is longer than {syntax.MAX_LENGTH:,} characters")
    return FLAGS[argument.flag].read(argument.value)


def _typed(
    values: Mapping[str, Any], entries: Mapping[tuple[str, str], Entry], unread: Sequence[tuple[Argument, str]]
) -> Settings:
    headroom = (flags.PERIOD, flags.WINDOW, flags.MIN_STEP, flags.MAX_STEP, flags.FUNCTION, flags.ARGUMENT)
    metric = (flags.METRIC_PERIOD, flags.METRIC_WINDOW, flags.METRIC_FUNCTIONS, flags.METRIC_ARGUMENTS)
    threshold = {CPU: values[flags.THRESHOLD][KATALYST_CPU], MEMORY: values[flags.THRESHOLD][KATALYST_MEMORY]}
    return Settings(
        values[flags.REPORTERS],
        HeadroomReporter(*(values[name] for name in headroom)),
        NodeMetricReporter(*(values[name] for name in metric)),
        Reclaim(values[flags.ENABLED], values[flags.RESERVE], values[flags.FLOOR], values[flags.IGNORED], threshold),
        entries,
        unread,
    )
