"""What the agent would have reported on one node, under any settings that it runs with."""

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
    HeadroomHistory,
    SampleSeries,
    SeriesByName,
    TimeArray,
    ValueArray,
    series_resource,
    to_agent_units,
)
from ullage.reporter.lint import lint
from ullage.reporter.lint_message import LintLevel
from ullage.reporter.window import aggregate_windows, apply_step_limits, forward_fill, resample_to_ticks

_AGREEING = 0.9
"""A log lacks the samples before its first line, so a replay takes some ticks to fall in with it."""


@dataclass(frozen=True)
class ReplayTrace:
    """One lane, tick by tick. NaN stands for no value."""

    times: TimeArray
    raw: ValueArray
    aggregate: ValueArray
    capped: ValueArray
    reported: ValueArray
    """After a failed tick the old report stands."""

    def reported_at(self, times: TimeArray, *, before: bool = False) -> ValueArray:
        """The report that stood at each time, or just before it."""
        latest = np.searchsorted(self.times, times, side="left" if before else "right") - 1
        return np.where(latest < 0, np.nan, self.reported[latest])


def why_not_runnable(setup: AgentSetup) -> str:
    """Empty if the agent would run with it, whatever lint thinks."""
    stops = (problem for problem in lint(setup) if problem.level in (LintLevel.FATAL, LintLevel.UNKNOWN))
    return next((f"{f'--{problem.flag}: ' * bool(problem.flag)}{problem}" for problem in stops), "")


def require_runnable(setup: AgentSetup) -> None:
    if reason := why_not_runnable(setup):
        raise UllageError(f"can't replay: {reason}")


def replay_series(lane: str, series: SampleSeries, settings: AgentSettings) -> ReplayTrace:
    own, reclaim, resource = settings.headroom, settings.reclaim, series_resource(lane)
    ticks = resample_to_ticks(series, own.period)
    if not reclaim.enabled:
        nothing = np.full(len(ticks.raw), np.nan)
        return ReplayTrace(ticks.times, ticks.raw, nothing, nothing, np.zeros(len(nothing)))
    aggregate = aggregate_windows(resource, ticks, own.period, own.window, own.function, own.argument)
    steps = (to_agent_units(resource, step[resource]) for step in (own.min_step, own.max_step))
    level = apply_step_limits(aggregate, ticks, *steps)
    reserve, floor = (to_agent_units(resource, sizes[resource]) for sizes in (reclaim.reserve, reclaim.floor))
    return ReplayTrace(ticks.times, ticks.raw, aggregate, level, forward_fill(np.maximum(level - reserve, floor)))


def replay_node(lanes: SeriesByName, settings: AgentSettings) -> dict[str, ReplayTrace]:
    """Every lane. Lanes of NUMA nodes come from one table with their node's, so they have the same ticks."""
    courses = {
        lane: replay_series(lane, series, settings) for lane, series in lanes.items() if not lane.startswith("used_")
    }
    for resource in MEASURED_RESOURCES if settings.reclaim.enabled else ():
        if parts := {lane: course for lane, course in courses.items() if lane.startswith(f"{resource}_numa")}:
            courses |= _split(resource, courses[resource], parts)
    return courses | _usage({lane: one for lane, one in lanes.items() if lane not in courses}, settings.node_metric)


def _split(resource: str, whole: ReplayTrace, parts: Mapping[str, ReplayTrace]) -> dict[str, ReplayTrace]:
    """The report is shared out in whole cores or bytes, once every NUMA node has a value."""
    unit = 1000 if resource == CPU else 1
    sizes = {lane: np.ceil(part.capped / unit) for lane, part in parts.items()}
    total = np.sum(list(sizes.values()), axis=0)
    ratio = np.ceil(whole.reported / unit) / np.where(total == 0, np.inf, total)
    shared = {
        lane: replace(parts[lane], reported=forward_fill(np.trunc(size * ratio) * unit)) for lane, size in sizes.items()
    }
    return shared | {resource: replace(whole, reported=forward_fill(np.where(np.isnan(total), np.nan, whole.reported)))}


def _usage(lanes: SeriesByName, own: NodeMetricReporterSettings) -> dict[str, ReplayTrace]:
    """The node metric reporter caps nothing, and publishes only when all its windows are ready."""
    if lanes and not 0 < own.period <= own.window:
        raise UllageError("can't replay usage: the node metric reporter's window must hold at least one period")
    courses = {}
    for lane, series in lanes.items():
        resource, ticks = series_resource(lane), resample_to_ticks(series, own.period)
        how = own.functions.get(resource, ""), own.arguments.get(resource, "")
        aggregate = aggregate_windows(resource, ticks, own.period, own.window, *how)
        courses[lane] = ReplayTrace(ticks.times, ticks.raw, aggregate, aggregate, aggregate)
    waiting = np.any([np.isnan(course.aggregate) for course in courses.values()], axis=0)
    return {
        lane: replace(one, reported=forward_fill(np.where(waiting, np.nan, one.aggregate)))
        for lane, one in courses.items()
    }


def published_allocatable(
    courses: Mapping[str, ReplayTrace], reclaim: ReclaimSettings, times: TimeArray, *, revises: bool
) -> dict[str, ValueArray]:
    """What lands in the CustomNodeResource. Where either resource is too small to bother with, both become 0."""
    offers = {lane: course.reported_at(times) for lane, course in courses.items() if not lane.startswith("used_")}
    if not revises:
        return offers

    def revise(suffix: str) -> np.ndarray:
        lanes = [lane for lane in (resource + suffix for resource in MEASURED_RESOURCES) if lane in offers]
        edges = {lane: to_agent_units(series_resource(lane), reclaim.ignored[series_resource(lane)]) for lane in lanes}
        small = np.any([offers[lane] <= edge for lane, edge in edges.items()], axis=0)
        offers.update({lane: np.where(small & np.isfinite(offers[lane]), 0, offers[lane]) for lane in lanes})
        return np.asarray(small)

    suffixes = {found[0] for lane in offers if (found := re.search(r"_numa\d+", lane))}
    revised = np.any([revise(suffix) for suffix in suffixes], axis=0)
    for resource in MEASURED_RESOURCES:
        if parts := [offers[resource + suffix] for suffix in suffixes if resource + suffix in offers]:
            offers[resource] = np.where(revised, np.sum(parts, axis=0), offers[resource])
    revise("")
    return offers


def log_mismatch_cautions(history: HeadroomHistory, setup: AgentSetup) -> Iterator[str]:
    """Between the reports in a log and a replay of the current settings."""
    current, same = setup.with_changes(()), list[bool]()
    for node, lanes in history.nodes.items() if not why_not_runnable(current) else ():
        for lane, series in lanes.items():
            if series.logged is not None:
                ours = replay_series(lane, series, current.settings_on(node)).reported_at(series.times)
                same += (ours == series.logged)[np.isfinite(ours + series.logged)].tolist()
    if same and (agreed := sum(same) / len(same)) < _AGREEING:
        yield f"the current settings give {percent(agreed)} of the logged reports; was one of them different then?"


def replay_cautions(history: HeadroomHistory, setup: AgentSetup) -> Iterator[str]:
    """Where a replay can't be taken at its word."""
    if 0 < setup.settings_on(None).headroom.period < history.period:
        yield "the period is shorter than the recorded one, so ticks repeat samples, and what lay between is unknown"
    reclaims = [setup.settings_on(node).reclaim for node in history.nodes]
    if any(one.floor[name] <= one.ignored[name] for one in reclaims for name in MEASURED_RESOURCES):
        yield "scores are of the report; where that is no more than is ignored, all of allocatable is 0"
    if upstream := [change.flag for change in setup.changes if not FLAGS[change.flag].is_replayed]:
        yield f"not evaluated: {join_some(upstream)}, which a replay of raw headroom can't show"
