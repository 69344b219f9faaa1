"""Computes what Katalyst's agent would have reported on a node, from past samples of its spare capacity (raw headroom).

At each tick the agent aggregates a window of samples, limits how far the result moves, subtracts the reserve and
applies the floor. The result is its report. It then splits the report between the NUMA nodes, and publishes it as
the allocatable amount in the node's CustomNodeResource.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ullage.errors import UllageError
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import AgentSettings, NodeMetricReporterSettings, ReclaimSettings
from ullage.katalyst.setup import AgentSetup
from ullage.model.resources import CPU, MEASURED_RESOURCES
from ullage.model.wording import join_some, percent
from ullage.reporter.history import (
    MILLICORES_PER_CORE,
    HeadroomHistory,
    SampleSeries,
    SeriesByName,
    TimeArray,
    ValueArray,
    is_usage_series,
    series_resource,
    to_agent_units,
)
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel
from ullage.reporter.window import WindowSettings, aggregate_windows, apply_step_limits, forward_fill, resample_to_ticks

_MIN_MATCHING_SHARE = 0.9
"""How many of a log's reports a replay should reproduce. Not all: the log lacks the samples before its first line."""
_NUMA_SUFFIX = re.compile(r"_numa\d+")


@dataclass(frozen=True)
class ReplayTrace:
    """The agent's values for one series at each tick, after each step of its calculation. NaN means no value."""

    times: TimeArray
    raw: ValueArray
    aggregate: ValueArray
    """The average or percentile of the window."""
    capped: ValueArray
    """The aggregate after the min step and max step."""
    reported: ValueArray
    """The capped value after the reserve and the floor. If a tick fails, the previous report stays."""

    def reported_at(self, times: TimeArray, *, before: bool = False) -> ValueArray:
        """Return the report that was in effect at each time. With `before`, ignore a tick at exactly that time."""
        latest_ticks = np.searchsorted(self.times, times, side="left" if before else "right") - 1
        return np.where(latest_ticks < 0, np.nan, self.reported[latest_ticks])


def why_not_runnable(setup: AgentSetup) -> str:
    """Return why the settings can't be replayed: the agent would not run, or a value is unknown. Else return ""."""
    for message in lint(setup):
        if message.level in (LintLevel.FATAL, LintLevel.NOT_EVALUATED):
            return f"{message.flag_prefix}{message}"
    return ""


def require_runnable(setup: AgentSetup) -> None:
    """Raise UllageError if the settings can't be replayed."""
    if reason := why_not_runnable(setup):
        raise UllageError(f"can't replay these settings: {reason}")


def replay_series(name: str, series: SampleSeries, settings: AgentSettings) -> ReplayTrace:
    """Replay the headroom reporter on one series, such as `cpu` or `memory_numa0`."""
    headroom = settings.headroom
    reclaim = settings.reclaim
    resource = series_resource(name)
    ticks = resample_to_ticks(series, headroom.period)
    if not reclaim.enabled:
        no_values = np.full(len(ticks.raw), np.nan)
        return ReplayTrace(ticks.times, ticks.raw, no_values, no_values, reported=np.zeros(len(ticks.raw)))
    window = WindowSettings(headroom.period, headroom.window, headroom.function, headroom.argument)
    min_step = to_agent_units(resource, headroom.min_step[resource])
    max_step = to_agent_units(resource, headroom.max_step[resource])
    reserve = to_agent_units(resource, reclaim.reserve[resource])
    floor = to_agent_units(resource, reclaim.floor[resource])

    aggregate = aggregate_windows(resource, ticks, window)
    capped = apply_step_limits(aggregate, ticks, min_step, max_step)
    reported = forward_fill(np.maximum(capped - reserve, floor))
    return ReplayTrace(ticks.times, ticks.raw, aggregate, capped, reported)


def replay_node(series_by_name: SeriesByName, settings: AgentSettings) -> dict[str, ReplayTrace]:
    """Replay every series of one node: its headroom, that of its NUMA nodes, and its usage."""
    usage = {name: series for name, series in series_by_name.items() if is_usage_series(name)}
    traces = {
        name: replay_series(name, series, settings) for name, series in series_by_name.items() if name not in usage
    }
    for resource in MEASURED_RESOURCES:
        numa_traces = {name: trace for name, trace in traces.items() if name.startswith(f"{resource}_numa")}
        if numa_traces and settings.reclaim.enabled:
            traces |= _split_between_numa_nodes(resource, traces[resource], numa_traces)
    return traces | _replay_usage(usage, settings.node_metric)


def _split_between_numa_nodes(
    resource: str, node_trace: ReplayTrace, numa_traces: Mapping[str, ReplayTrace]
) -> dict[str, ReplayTrace]:
    """Return the traces with the node's report shared out between its NUMA nodes, in whole cores or bytes.

    The agent reports nothing until every NUMA node has a value. All the traces come from one CSV file, so they have
    the same ticks.
    """
    unit = MILLICORES_PER_CORE if resource == CPU else 1
    sizes = {name: np.ceil(trace.capped / unit) for name, trace in numa_traces.items()}
    total = np.sum(list(sizes.values()), axis=0)
    ratio = np.ceil(node_trace.reported / unit) / np.where(total == 0, np.inf, total)
    traces = {
        name: replace(numa_traces[name], reported=forward_fill(np.trunc(size * ratio) * unit))
        for name, size in sizes.items()
    }
    node_report = np.where(np.isnan(total), np.nan, node_trace.reported)
    traces[resource] = replace(node_trace, reported=forward_fill(node_report))
    return traces


def _replay_usage(usage: SeriesByName, settings: NodeMetricReporterSettings) -> dict[str, ReplayTrace]:
    """Replay the node metric reporter. It has no step limits, and publishes only when all its windows are full."""
    if usage and not 0 < settings.period <= settings.window:
        raise UllageError("can't replay usage: the node metric reporter's window must hold at least one period")
    traces = {}
    for name, series in usage.items():
        resource = series_resource(name)
        function = settings.functions.get(resource, "")
        argument = settings.arguments.get(resource, "")
        window = WindowSettings(settings.period, settings.window, function, argument)
        ticks = resample_to_ticks(series, settings.period)
        aggregate = aggregate_windows(resource, ticks, window)
        traces[name] = ReplayTrace(ticks.times, ticks.raw, aggregate, capped=aggregate, reported=aggregate)
    is_waiting = np.any([np.isnan(trace.aggregate) for trace in traces.values()], axis=0)
    return {
        name: replace(trace, reported=forward_fill(np.where(is_waiting, np.nan, trace.aggregate)))
        for name, trace in traces.items()
    }


def published_allocatable(
    traces: Mapping[str, ReplayTrace], reclaim: ReclaimSettings, times: TimeArray, *, revises: bool
) -> dict[str, ValueArray]:
    """Return each series' allocatable amount in the CustomNodeResource, at each time.

    `revises` is true for agents since v0.5.21. If the CPU or the memory of a NUMA node, or of the whole node, is no
    more than the ignored amount, such an agent publishes 0 for both.
    """
    allocatable = {name: trace.reported_at(times) for name, trace in traces.items() if not is_usage_series(name)}
    if not revises:
        return allocatable
    numa_suffixes = {match.group() for match in map(_NUMA_SUFFIX.search, allocatable) if match}
    any_numa_node_zeroed = np.zeros(len(times), bool)
    for suffix in numa_suffixes:
        any_numa_node_zeroed |= _zero_where_ignored(allocatable, suffix, reclaim)
    for resource in MEASURED_RESOURCES:
        numa_amounts = [allocatable[resource + suffix] for suffix in numa_suffixes if resource + suffix in allocatable]
        if numa_amounts:
            allocatable[resource] = np.where(any_numa_node_zeroed, np.sum(numa_amounts, axis=0), allocatable[resource])
    _zero_where_ignored(allocatable, "", reclaim)
    return allocatable


def _zero_where_ignored(allocatable: dict[str, ValueArray], suffix: str, reclaim: ReclaimSettings) -> np.ndarray:
    """Set both resources to 0, in place, at the times when either is too small. Return a mask of those times.

    `suffix` picks a NUMA node's series. It is empty for the whole node.
    """
    ignored_by_name = {
        resource + suffix: to_agent_units(resource, reclaim.ignored[resource])
        for resource in MEASURED_RESOURCES
        if resource + suffix in allocatable
    }
    is_too_small = np.any([allocatable[name] <= ignored for name, ignored in ignored_by_name.items()], axis=0)
    for name in ignored_by_name:
        allocatable[name] = np.where(is_too_small & np.isfinite(allocatable[name]), 0, allocatable[name])
    return np.asarray(is_too_small)


def log_mismatch_cautions(history: HeadroomHistory, setup: AgentSetup) -> Iterator[str]:
    """Yield a caution if a replay of the current settings does not reproduce the reports in the agents' logs."""
    current = setup.without_changes()
    if why_not_runnable(current):
        return
    compared = 0
    matching = 0
    for node, series_by_name in history.nodes.items():
        for name, series in series_by_name.items():
            if series.logged_reports is None:
                continue
            replayed = replay_series(name, series, current.settings_on(node)).reported_at(series.times)
            compared += int((np.isfinite(replayed) & np.isfinite(series.logged_reports)).sum())
            matching += int((replayed == series.logged_reports).sum())
    if compared and matching / compared < _MIN_MATCHING_SHARE:
        yield (
            f"the current settings reproduce only {percent(matching / compared)} of the logged reports; "
            "the agent may have had other settings then"
        )


def replay_cautions(history: HeadroomHistory, setup: AgentSetup) -> Iterator[str]:
    """Yield the ways in which a replay of these settings may differ from what would really happen."""
    if 0 < setup.flag_settings().headroom.period < history.period:
        yield (
            "the period is shorter than the time between the recorded samples, so the replay repeats samples "
            "and misses any change between them"
        )
    reclaims = [setup.settings_on(node).reclaim for node in history.nodes]
    if any(reclaim.floor[name] <= reclaim.ignored[name] for reclaim in reclaims for name in MEASURED_RESOURCES):
        yield "the scores do not show that allocatable becomes 0 whenever the report falls to the ignored amount"
    if not_replayed := [change.flag for change in setup.changes if not FLAGS[change.flag].is_replayed]:
        yield f"not evaluated: {join_some(not_replayed)}, whose effect a replay of raw headroom can't show"
