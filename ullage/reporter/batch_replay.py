"""Many settings on many nodes at once. Time is the one loop; the rest are arrays small enough to stay in cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ullage.katalyst.settings import ReclaimSettings
from ullage.reporter.history import SampleSeries, ValueArray, to_agent_units
from ullage.reporter.score import TimeSpan
from ullage.reporter.window import aggregate_windows, resample_to_ticks


class WindowSettings(NamedTuple):
    """The settings that both resources share."""

    period: int
    window: int
    function: str
    argument: str


class BatchReplay:
    """One resource's samples, as columns by node. No period may be shorter than the recorded one."""

    def __init__(self, resource: str, nodes: Sequence[tuple[SampleSeries, ReclaimSettings]], span: TimeSpan) -> None:
        self._resource, self._series = resource, [series for series, _ in nodes]
        ends = [int(np.searchsorted(series.times, span[1])) for series in self._series]
        self._raw, self._weights = np.zeros((2, max(ends), len(nodes)))
        for at, (series, end) in enumerate(zip(self._series, ends, strict=True)):
            counts = np.isfinite(series.values[:end]) & (series.times[:end] >= span[0])
            self._raw[:end, at] = np.where(counts, series.values[:end], 0)
            self._weights[:end, at] = counts / max(1, counts.sum())
        self._reserve = np.array([to_agent_units(resource, reclaim.reserve[resource]) for _, reclaim in nodes])
        self._floor = np.array([to_agent_units(resource, reclaim.floor[resource]) for _, reclaim in nodes])
        self.raw = float((self._raw * self._weights).sum())

    def run(
        self, smoothings: Sequence[WindowSettings], steps: Sequence[tuple[float, float]]
    ) -> tuple[ValueArray, ValueArray]:
        """The room offered and over-promised, as `Score` has them, by pair of positive steps and by smoothing."""
        targets, jumps = self._targets(smoothings)
        least, most = np.array(steps, float).T[:, :, None, None]
        # Until its first window is full, each stands at the first value that it will have.
        first = np.take_along_axis(targets, jumps.argmax(axis=0)[None], axis=0)
        level = np.repeat(np.nan_to_num(first), len(steps), axis=0)
        move, scratch, moves = np.empty_like(level), np.empty_like(level), np.empty(level.shape, bool)
        rows, (offered, covered) = scratch.reshape(-1, level.shape[2]), np.zeros((2, level[..., 0].size))
        # The reserve is added to the other side, and taken off the sums, to spare a pass at each tick.
        floor, raw = self._floor + self._reserve, self._raw + self._reserve
        downward, jumping = -most, set(jumps.nonzero()[0].tolist())
        for at, weights in enumerate(self._weights):
            np.maximum(level, floor, out=scratch)
            offered += rows @ weights
            np.maximum(scratch, raw[at], out=scratch)
            covered += rows @ weights
            if at in jumping:
                np.copyto(level, targets[at], where=jumps[at])
            np.subtract(targets[at], level, out=move)
            np.greater_equal(np.abs(move, out=scratch), least, out=moves)
            np.fmax(np.fmin(move, most, out=move), downward, out=move)
            level += np.multiply(move, moves, out=move)
        reserved = self._weights.sum(axis=0) @ self._reserve
        return (offered - reserved).reshape(len(steps), -1), (covered - reserved - self.raw).reshape(len(steps), -1)

    def _targets(self, smoothings: Sequence[WindowSettings]) -> tuple[ValueArray, np.ndarray]:
        """Each aggregate at the sample that its tick took, and whether it is the first of a run."""
        shape = len(smoothings), len(self._series), len(self._raw)
        targets, jumps = np.full(shape, np.nan), np.zeros(shape, bool)
        for node, series in enumerate(self._series):
            by_period = {period: resample_to_ticks(series, period) for period in {one.period for one in smoothings}}
            for row, smoothing in enumerate(smoothings):
                ticks = by_period[smoothing.period]
                values = aggregate_windows(self._resource, ticks, *smoothing)
                sample = np.searchsorted(series.times, ticks.times, side="right") - 1
                ready = np.isfinite(values) & (sample < shape[2])
                targets[row, node, sample[ready]] = values[ready]
                jumps[row, node, sample[ready][np.diff(ticks.runs[ready], prepend=-1) > 0]] = True
        return np.ascontiguousarray(targets.transpose(2, 0, 1)), np.ascontiguousarray(jumps.transpose(2, 0, 1))
