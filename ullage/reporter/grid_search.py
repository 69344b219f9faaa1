"""The grid of settings that `tune` tries for Katalyst's headroom reporter, and the scoring of every point in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from ullage.katalyst import flags
from ullage.katalyst.flag_values import parse_resource_list
from ullage.katalyst.setup import AgentSetup
from ullage.model.duration import format_duration
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import CPU, MEMORY
from ullage.reporter.batch_replay import BatchReplay
from ullage.reporter.history import HeadroomHistory, to_agent_units
from ullage.reporter.score import TimeSpan
from ullage.reporter.window import WindowSettings

_WINDOW_SIZES = {1: (1, 2, 3, 4, 6, 10, 20), 2: (1, 2, 4, 8), 4: (1, 3)}
"""For each period, as a multiple of the recorded period, the numbers of samples to try in the window."""
_PERCENTILES = ("0", "25", "50", "75")
_MIN_STEPS = (
    {CPU: "100m", MEMORY: "100Mi"},
    {CPU: "300m", MEMORY: "300Mi"},
    {CPU: "1", MEMORY: "1Gi"},
    {CPU: "2", MEMORY: "2Gi"},
)
_MAX_STEPS = (
    {CPU: "2", MEMORY: "2560Mi"},
    {CPU: "4", MEMORY: "5Gi"},
    {CPU: "8", MEMORY: "10Gi"},
    {CPU: "16", MEMORY: "20Gi"},
    {CPU: "64", MEMORY: "80Gi"},
)
_MAX_CELLS_PER_BATCH = 12_000
"""The most settings times nodes to replay at once, so that the arrays stay in the CPU's cache."""
_MIN_BATCHES = 8
"""Progress is reported, and the search can be cancelled, only between batches."""


class TuningPoint(NamedTuple):
    """One combination of settings, with its scores for each resource as shares of that resource's raw headroom."""

    changes: tuple[AgentArgument, ...]
    """The flags to set. There are none for the current settings."""
    offered: Mapping[str, float]
    over: Mapping[str, float]
    """The over-promise: the mean amount that was offered but was not really free."""

    @property
    def worst_over(self) -> float:
        return max(self.over.values())

    @property
    def mean_offered(self) -> float:
        return fmean(self.offered.values())

    @property
    def mean_wasted(self) -> float:
        """The share that was free but not offered, averaged over the resources."""
        return max(0.0, fmean(1 - self.offered[resource] + self.over[resource] for resource in self.over))


def windows_to_try(recorded_period: int, max_window: int) -> list[WindowSettings]:
    """Return the periods, windows and aggregates of the grid. No period is shorter than the recorded one."""
    windows = []
    for multiple, sizes in _WINDOW_SIZES.items():
        period = multiple * recorded_period
        for size in sizes:
            length = size * period
            if length > max_window:
                continue
            windows.append(WindowSettings(period, length, "average", ""))
            if size > 1:  # Every percentile of a single sample equals its average.
                windows += [WindowSettings(period, length, "percentile", rank) for rank in _PERCENTILES]
    return windows


def score_grid(
    history: HeadroomHistory,
    setup: AgentSetup,
    windows: Sequence[WindowSettings],
    span: TimeSpan,
    resources: Sequence[str],
    progress: Callable[[float], None],
) -> Iterator[TuningPoint]:
    """Yield the scores of each window with each min step and max step. The steps of other resources are not changed."""
    replays = {resource: _batch_replay(history, setup, resource, span) for resource in resources}
    steps = [
        (_format_step(min_step, resources), _format_step(max_step, resources))
        for min_step, max_step in product(_MIN_STEPS, _MAX_STEPS)
    ]
    step_amounts = {
        resource: [(_parse_step(min_step, resource), _parse_step(max_step, resource)) for min_step, max_step in steps]
        for resource in resources
    }
    windows_in_cache = _MAX_CELLS_PER_BATCH // (len(steps) * len(history.nodes))
    batch_size = max(1, min(len(windows) // _MIN_BATCHES, windows_in_cache))
    for start in range(0, len(windows), batch_size):
        progress(start / len(windows))
        batch = windows[start : start + batch_size]
        scores = {resource: replay.run(batch, step_amounts[resource]) for resource, replay in replays.items()}
        for column, window in enumerate(batch):
            for row, (min_step, max_step) in enumerate(steps):
                offered = {}
                over = {}
                for resource, replay in replays.items():
                    offered[resource] = _share(scores[resource].offered[row, column], replay.mean_raw)
                    over[resource] = _share(scores[resource].over_promised[row, column], replay.mean_raw)
                yield TuningPoint(_as_changes(window, min_step, max_step), offered, over)
    progress(1)


def _batch_replay(history: HeadroomHistory, setup: AgentSetup, resource: str, span: TimeSpan) -> BatchReplay:
    nodes = [(series, setup.settings_on(node).reclaim) for node, series in history.series_for(resource).items()]
    return BatchReplay(resource, nodes, span)


def _format_step(step: Mapping[str, str], resources: Sequence[str]) -> str:
    return ",".join(f"{resource}={quantity}" for resource, quantity in step.items() if resource in resources)


def _parse_step(text: str, resource: str) -> float:
    return to_agent_units(resource, parse_resource_list(text)[resource])


def _share(amount: float, raw: float) -> float:
    return max(0.0, float(amount)) / max(1, raw)


def _as_changes(window: WindowSettings, min_step: str, max_step: str) -> tuple[AgentArgument, ...]:
    return (
        AgentArgument(flags.PERIOD, format_duration(window.period)),
        AgentArgument(flags.WINDOW, format_duration(window.length)),
        AgentArgument(flags.FUNCTION, window.function),
        AgentArgument(flags.ARGUMENT, window.argument),
        AgentArgument(flags.MIN_STEP, min_step),
        AgentArgument(flags.MAX_STEP, max_step),
    )
