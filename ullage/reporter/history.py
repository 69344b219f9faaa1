"""Raw headroom over time. Amounts are millicores and bytes, as floats: those hold whole numbers exactly, and NaN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ullage.model.duration import SECOND, format_duration
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEASURED_RESOURCES
from ullage.model.wording import format_age, percent, pluralize

TimeArray = NDArray[np.int64]
"""Nanoseconds since 1970."""
ValueArray = NDArray[np.float64]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class SampleSeries:
    times: TimeArray
    """Rising."""
    values: ValueArray
    """NaN is a tick that failed."""
    restarts: Sequence[int] = ()
    """When the agent began anew."""
    logged: ValueArray | None = None
    """What the agent said that it reported."""

    @cached_property
    def period(self) -> int:
        """The usual time between samples; 0 if there is but one."""
        gaps = np.sort(np.diff(self.times))
        return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0


SeriesByName = Mapping[str, SampleSeries]
"""`cpu` and `memory`; `cpu_numa0` and so on for a NUMA node; `used_cpu…` and `used_memory…` for usage."""


@dataclass(frozen=True, eq=False)
class HeadroomHistory:
    source: str
    nodes: Mapping[str, SeriesByName]
    estimated: bool = False
    notes: Sequence[str] = ()
    fleet: int = 0
    """How many nodes these are a sample of, if that is known."""

    @cached_property
    def headroom(self) -> list[SampleSeries]:
        return [
            lanes[resource] for lanes in self.nodes.values() for resource in MEASURED_RESOURCES if resource in lanes
        ]

    @cached_property
    def resources(self) -> list[str]:
        return [resource for resource in MEASURED_RESOURCES if any(resource in lanes for lanes in self.nodes.values())]

    @cached_property
    def span(self) -> tuple[int, int]:
        series = [one for lanes in self.nodes.values() for one in lanes.values()]
        return min(int(one.times[0]) for one in series), max(int(one.times[-1]) for one in series)

    @cached_property
    def period(self) -> int:
        """Of the most coarsely sampled node, without the moments that each tick itself takes."""
        period = max((one.period for one in self.headroom), default=0)
        return round(period / SECOND) * SECOND or period

    @cached_property
    def coverage(self) -> float:
        """The share of the span, over all nodes, that has samples."""
        length = self.span[1] - self.span[0]
        shares = [np.isfinite(one.values).sum() / (length / (one.period or 1) + 1) for one in self.headroom]
        return min(1.0, float(np.mean(shares))) if shares else 0.0

    def __str__(self) -> str:
        nodes = pluralize(len(self.nodes), "node") + (f" of {self.fleet:,}" if self.fleet > len(self.nodes) else "")
        length = format_age(timedelta(seconds=(self.span[1] - self.span[0] + self.period) / SECOND))
        rhythm = f", every {format_duration(self.period)}, {percent(self.coverage + 0.005)} covered" * bool(self.period)
        return f"{'ESTIMATE from ' * self.estimated}{self.source}: {length} of {nodes}{rhythm}"


def join_series(one: SeriesByName, other: SeriesByName) -> SeriesByName | None:
    """None unless they have the same lanes, and one ends before the other begins."""
    if one.keys() != other.keys():
        return None
    pairs = {lane: sorted([one[lane], other[lane]], key=lambda series: series.times[0]) for lane in one}
    if any(first.times[-1] >= second.times[0] for first, second in pairs.values()):
        return None
    return {
        lane: SampleSeries(
            np.append(first.times, second.times),
            np.append(first.values, second.values),
            [*first.restarts, *second.restarts],
            None if first.logged is None or second.logged is None else np.append(first.logged, second.logged),
        )
        for lane, (first, second) in pairs.items()
    }


def series_resource(lane: str) -> str:
    return lane.removeprefix("used_").partition("_")[0]


def to_agent_units(resource: str, thousandths: int) -> float:
    return thousandths if resource == CPU else thousandths / UNIT


def from_agent_units(resource: str, value: float) -> int:
    return round(value) if resource == CPU else round(value) * UNIT


def from_nanoseconds(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000)


def to_nanoseconds(when: datetime) -> int:
    """Raises ValueError for a time that they can't hold."""
    if not 1970 <= when.year < 2200:
        raise ValueError(f"the year {when.year} is out of range")
    return (when - _EPOCH) // timedelta(microseconds=1) * 1000
