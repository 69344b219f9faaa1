"""Past samples of raw headroom: each node's spare capacity, as Katalyst's agent measured it before smoothing.

Amounts are in the agent's own units, millicores and bytes. They are stored as floats, which hold these whole numbers
exactly and can also be NaN.
"""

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
"""Times in nanoseconds since 1970."""
ValueArray = NDArray[np.float64]

MILLICORES_PER_CORE = 1000
MAX_AMOUNT = 2**50
"""More millicores or bytes than any node has. A sample must be below this."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SUPPORTED_YEARS = range(1970, 2200)
_USAGE_PREFIX = "used_"
_HALF_A_PERCENT = 0.005


@dataclass(frozen=True, eq=False)
class SampleSeries:
    """The samples of one quantity on one node."""

    times: TimeArray
    """In ascending order."""
    values: ValueArray
    """A value is NaN where the agent failed to get a sample."""
    restarts: Sequence[int] = ()
    """The times at which the agent restarted."""
    logged_reports: ValueArray | None = None
    """What the agent really reported after each sample, if the samples come from its log."""

    @cached_property
    def period(self) -> int:
        """The median time between samples, or 0 if there is only one sample."""
        intervals = np.sort(np.diff(self.times))
        return int(intervals[(len(intervals) - 1) // 2]) if len(intervals) else 0


SeriesByName = Mapping[str, SampleSeries]
"""One node's series. `cpu` and `memory` are its raw headroom, `cpu_numa0` and the like are that of one NUMA node, and
names that start with `used_cpu` or `used_memory` are usage."""


@dataclass(frozen=True, eq=False)
class HeadroomHistory:
    """The samples of one or more nodes, and where they came from."""

    source: str
    nodes: Mapping[str, SeriesByName]
    estimated: bool = False
    """True if the samples are of a metric that only approximates the raw headroom."""
    cautions: Sequence[str] = ()
    total_nodes: int = 0
    """The number of nodes from which these were chosen, or 0 if that is not known."""

    @cached_property
    def resources(self) -> list[str]:
        """The resources whose raw headroom was sampled on at least one node."""
        return [resource for resource in MEASURED_RESOURCES if self.series_for(resource)]

    def series_for(self, resource: str) -> dict[str, SampleSeries]:
        """Return the resource's raw headroom on each node that has samples of it."""
        return {node: by_name[resource] for node, by_name in self.nodes.items() if resource in by_name}

    @cached_property
    def span(self) -> tuple[int, int]:
        """The times of the first sample and the last."""
        all_times = [series.times for by_name in self.nodes.values() for series in by_name.values()]
        return min(int(times[0]) for times in all_times), max(int(times[-1]) for times in all_times)

    @cached_property
    def period(self) -> int:
        """The longest sampling period of any node.

        It is rounded to whole seconds, because each tick takes a moment that is not part of the agent's period.
        """
        period = max((series.period for series in self._headroom_series), default=0)
        return round(period / SECOND) * SECOND or period

    @cached_property
    def coverage(self) -> float:
        """The share of the time span that has samples, averaged over the nodes."""
        start, end = self.span
        shares = []
        for series in self._headroom_series:
            expected_samples = (end - start) / (series.period or 1) + 1
            shares.append(np.isfinite(series.values).sum() / expected_samples)
        return min(1.0, float(np.mean(shares))) if shares else 0.0

    @cached_property
    def _headroom_series(self) -> list[SampleSeries]:
        return [by_name[name] for by_name in self.nodes.values() for name in MEASURED_RESOURCES if name in by_name]

    def __str__(self) -> str:
        start, end = self.span
        length = format_age(timedelta(seconds=(end - start + self.period) / SECOND))
        source = f"ESTIMATE from {self.source}" if self.estimated else self.source
        summary = f"{source}: {length} of {pluralize(len(self.nodes), 'node')}"
        if self.total_nodes > len(self.nodes):
            summary += f" of {self.total_nodes:,}"
        if self.period:
            rounded_coverage = percent(self.coverage + _HALF_A_PERCENT)  # `percent` alone rounds down.
            summary += f", every {format_duration(self.period)}, {rounded_coverage} covered"
        return summary


def join_series(first: SeriesByName, second: SeriesByName) -> SeriesByName | None:
    """Join two parts of a node's history, in either order. Return None if their names differ or their times overlap."""
    if first.keys() != second.keys():
        return None
    joined = {}
    for name in first:
        earlier, later = sorted([first[name], second[name]], key=lambda series: series.times[0])
        if earlier.times[-1] >= later.times[0]:
            return None
        logged_reports = None
        if earlier.logged_reports is not None and later.logged_reports is not None:
            logged_reports = np.append(earlier.logged_reports, later.logged_reports)
        joined[name] = SampleSeries(
            np.append(earlier.times, later.times),
            np.append(earlier.values, later.values),
            [*earlier.restarts, *later.restarts],
            logged_reports,
        )
    return joined


def is_usage_series(name: str) -> bool:
    return name.startswith(_USAGE_PREFIX)


def series_resource(name: str) -> str:
    """Return the resource that a series measures: `cpu` for `cpu`, `cpu_numa0` and `used_cpu`."""
    resource, _, _ = name.removeprefix(_USAGE_PREFIX).partition("_")
    return resource


def to_agent_units(resource: str, thousandths: int) -> float:
    """Convert from thousandths of a core or a byte, which the rest of Ullage uses, to millicores or bytes."""
    return thousandths if resource == CPU else thousandths / UNIT


def from_agent_units(resource: str, value: float) -> int:
    """Convert from millicores or bytes to thousandths of a core or a byte."""
    return round(value) if resource == CPU else round(value) * UNIT


def from_nanoseconds(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000)


def to_nanoseconds(time: datetime) -> int:
    """Return the nanoseconds since 1970. Raise ValueError for a time that a TimeArray can't hold."""
    if time.year not in _SUPPORTED_YEARS:
        raise ValueError(f"the year {time.year} is out of range")
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000
