"""Measures how well the Katalyst agent's reports follow a node's real spare capacity (its raw headroom).

Each sample is compared with the report that was in effect when the sample was taken, not with the report that the
sample led to. Otherwise a window of one sample would score perfectly, although its report is out of date for the
whole of the next period.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ullage.katalyst.setup import AgentSetup
from ullage.model.duration import SECOND
from ullage.reporter.history import HeadroomHistory, SampleSeries, ValueArray
from ullage.reporter.replay import replay_series

DROP_THRESHOLD = 0.1
"""A drop lasts for as long as the raw headroom is more than this share below the report."""
TimeSpan = tuple[int, int]
"""A start, which is included, and an end, which is not; both in nanoseconds since 1970."""
_ALL_TIME = (0, 2**63 - 1)


class ReplayScore(NamedTuple):
    """How well one resource was reported. Amounts are in millicores or bytes. Every field can be summed over nodes."""

    raw: float
    """The mean raw headroom."""
    offered: float
    """The mean report."""
    wasted: float
    """The mean amount by which the report was below the raw headroom."""
    over: float
    """The mean amount by which the report was above the raw headroom: the over-promise."""
    seconds: float
    """The length of time that was scored."""
    over_seconds: float
    """The length of time for which the report was above the raw headroom."""
    drops: int
    """The number of times that the raw headroom dropped well below the report."""
    drop_seconds: float
    """The total length of those drops."""
    changes: int
    """The number of times that the report changed."""

    @property
    def over_time(self) -> float:
        """The share of the time for which the report was above the raw headroom."""
        return self.over_seconds / self.seconds if self.seconds else 0.0

    @property
    def follow_seconds(self) -> float | None:
        """The mean time that the report took to follow a drop, or None if there was no drop."""
        return self.drop_seconds / self.drops if self.drops else None

    def share_of_raw(self, amount: float) -> float:
        return amount / max(1.0, self.raw)


def report_in_effect(resource: str, series: SampleSeries, setup: AgentSetup, node: str) -> ValueArray:
    """Return, for each sample, the report that would have been in effect just before it was taken."""
    return replay_series(resource, series, setup.settings_on(node)).reported_at(series.times, before=True)


def score_reports(
    series: SampleSeries, reports: Sequence[ValueArray], span: TimeSpan = _ALL_TIME
) -> list[ReplayScore] | None:
    """Return a score for each array of reports, or None if there is no sample to score.

    To keep the scores comparable, a sample counts only if every array has a report for it.
    """
    start, end = span
    is_scored = np.isfinite([series.values, *reports]).all(axis=0) & (start <= series.times) & (series.times < end)
    if not is_scored.any():
        return None
    return [_score(series.values[is_scored], report[is_scored], series.period / SECOND) for report in reports]


def _score(raw: ValueArray, report: ValueArray, seconds_per_sample: float) -> ReplayScore:
    excess = report - raw
    is_in_drop = raw < (1 - DROP_THRESHOLD) * report
    starts_drop = np.diff(is_in_drop.astype(np.int8), prepend=0) == 1
    return ReplayScore(
        raw=float(raw.mean()),
        offered=float(report.mean()),
        wasted=float(np.maximum(-excess, 0).mean()),
        over=float(np.maximum(excess, 0).mean()),
        seconds=len(raw) * seconds_per_sample,
        over_seconds=int((excess > 0).sum()) * seconds_per_sample,
        drops=int(starts_drop.sum()),
        drop_seconds=int(is_in_drop.sum()) * seconds_per_sample,
        changes=int(np.count_nonzero(np.diff(report))),
    )


def score_nodes(
    history: HeadroomHistory, resource: str, setups: Sequence[AgentSetup], span: TimeSpan = _ALL_TIME
) -> dict[str, list[ReplayScore]]:
    """Return each node's scores, one for each setup. A node with no sample to score is left out."""
    scores_by_node = {}
    for node, series in history.series_for(resource).items():
        reports = [report_in_effect(resource, series, setup, node) for setup in setups]
        if scores := score_reports(series, reports, span):
            scores_by_node[node] = scores
    return scores_by_node


def sum_scores(node_scores: Iterable[Sequence[ReplayScore]]) -> list[ReplayScore]:
    """Add up several nodes' lists of scores into one list, with a total for each setup."""
    totals = []
    for setup_scores in zip(*node_scores, strict=True):
        field_sums = (sum(field_values) for field_values in zip(*setup_scores, strict=True))
        totals.append(ReplayScore._make(field_sums))
    return totals
