"""Replays Katalyst's headroom reporter under many settings on many nodes at once, for the search in `tune`.

The figures equal those of `replay` and `score`, but come much faster. Python loops only over time. Settings and nodes
are the axes of numpy arrays, which are kept small enough to stay in the CPU's cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ullage.katalyst.settings import ReclaimSettings
from ullage.reporter.history import SampleSeries, ValueArray, to_agent_units
from ullage.reporter.score import TimeSpan
from ullage.reporter.window import WindowSettings, aggregate_windows, resample_to_ticks


class BatchScores(NamedTuple):
    """Mean amounts, summed over nodes. Each array has a row for each pair of steps and a column for each window."""

    offered: ValueArray
    over_promised: ValueArray


class BatchReplay:
    """One resource's samples from several nodes, arranged for scoring many settings over one span of time."""

    def __init__(self, resource: str, nodes: Sequence[tuple[SampleSeries, ReclaimSettings]], span: TimeSpan) -> None:
        start, end = span
        self._resource = resource
        self._series = [series for series, _ in nodes]
        lengths = [int(np.searchsorted(series.times, end)) for series in self._series]
        # Both are indexed by [sample, node]. A node's weights add up to 1, so a weighted sum is its mean over the span.
        self._raw = np.zeros((max(lengths), len(nodes)))
        self._weights = np.zeros_like(self._raw)
        for node, (series, length) in enumerate(zip(self._series, lengths, strict=True)):
            is_scored = np.isfinite(series.values[:length]) & (series.times[:length] >= start)
            self._raw[:length, node] = np.where(is_scored, series.values[:length], 0)
            self._weights[:length, node] = is_scored / max(1, is_scored.sum())
        self._reserve = np.array([to_agent_units(resource, reclaim.reserve[resource]) for _, reclaim in nodes])
        self._floor = np.array([to_agent_units(resource, reclaim.floor[resource]) for _, reclaim in nodes])
        self.mean_raw = float((self._raw * self._weights).sum())
        """The mean raw headroom, summed over nodes."""

    def run(self, windows: Sequence[WindowSettings], steps: Sequence[tuple[float, float]]) -> BatchScores:
        """Score every window with every (min step, max step).

        The steps must be positive, and no window's period may be shorter than the recorded period.
        """
        targets, jumps = self._aggregates(windows)
        samples_with_jumps = set(np.flatnonzero(jumps.any(axis=(1, 2))).tolist())
        min_step, max_step = np.array(steps, float).T[:, :, None, None]
        max_step_down = -max_step

        # The value after the step limits, indexed by [steps, window, node]. It starts at its first aggregate.
        first_targets = np.take_along_axis(targets, jumps.argmax(axis=0)[None], axis=0)
        level = np.repeat(np.nan_to_num(first_targets), len(steps), axis=0)

        # The loop reuses these arrays, so that it allocates no large ones.
        move = np.empty_like(level)
        is_moving = np.empty(level.shape, bool)
        scratch = np.empty_like(level)
        scratch_by_setting = scratch.reshape(-1, len(self._series))

        # The report is max(level - reserve, floor). To save a pass at each sample, the reserve is added to whatever
        # the level is compared with, and is subtracted from the sums at the end.
        floor = self._floor + self._reserve
        raw = self._raw + self._reserve
        offered = np.zeros(len(scratch_by_setting))
        larger_of_report_and_raw = np.zeros_like(offered)
        for sample, weights in enumerate(self._weights):
            # Score the report that is in effect when the sample is taken.
            np.maximum(level, floor, out=scratch)
            offered += scratch_by_setting @ weights
            np.maximum(scratch, raw[sample], out=scratch)
            larger_of_report_and_raw += scratch_by_setting @ weights
            # Then move towards the new aggregate. Where that is NaN, the comparison is false and nothing moves.
            if sample in samples_with_jumps:
                np.copyto(level, targets[sample], where=jumps[sample])
            np.subtract(targets[sample], level, out=move)
            np.greater_equal(np.abs(move, out=scratch), min_step, out=is_moving)
            np.fmax(np.fmin(move, max_step, out=move), max_step_down, out=move)
            level += np.multiply(move, is_moving, out=move)

        reserved = self._weights.sum(axis=0) @ self._reserve
        over_promised = larger_of_report_and_raw - reserved - self.mean_raw
        return BatchScores((offered - reserved).reshape(len(steps), -1), over_promised.reshape(len(steps), -1))

    def _aggregates(self, windows: Sequence[WindowSettings]) -> tuple[ValueArray, np.ndarray]:
        """Return two arrays that are indexed by [sample, window, node].

        The first has the aggregate that the agent computes after each sample, or NaN. The second marks the first
        aggregate after each start of the agent, to which the report jumps regardless of the step limits.
        """
        sample_count = len(self._raw)
        shape = len(windows), len(self._series), sample_count
        targets = np.full(shape, np.nan)
        jumps = np.zeros(shape, bool)
        periods = {window.period for window in windows}
        for node, series in enumerate(self._series):
            ticks_by_period = {period: resample_to_ticks(series, period) for period in periods}
            for row, window in enumerate(windows):
                ticks = ticks_by_period[window.period]
                aggregates = aggregate_windows(self._resource, ticks, window)
                samples = np.searchsorted(series.times, ticks.times, side="right") - 1
                is_ready = np.isfinite(aggregates) & (samples < sample_count)
                ready_samples = samples[is_ready]
                is_first_since_start = np.diff(ticks.restart_counts[is_ready], prepend=-1) > 0
                targets[row, node, ready_samples] = aggregates[is_ready]
                jumps[row, node, ready_samples[is_first_since_start]] = True
        return np.ascontiguousarray(targets.transpose(2, 0, 1)), np.ascontiguousarray(jumps.transpose(2, 0, 1))
