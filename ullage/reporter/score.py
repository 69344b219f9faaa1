"""How well reports follow the raw headroom.

Each raw sample is set against the report that stood when it was taken. Set against the report that it caused, a
window of one sample would be perfect, though it promises all through a period what was there at its start.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ullage.katalyst.setup import AgentSetup
from ullage.model.duration import SECOND
from ullage.reporter.history import HeadroomHistory, SampleSeries, ValueArray
from ullage.reporter.replay import replay_series

DROP_THRESHOLD = 0.1
"""A drop is on while the raw headroom is over this share below the report."""
TimeSpan = tuple[int, int]
_ALWAYS = (0, 2**63 - 1)


class ReplayScore(NamedTuple):
    """Amounts are means over time, summed over nodes."""

    raw: float
    offered: float
    wasted: float
    over: float
    seconds: float
    over_seconds: float
    drops: int
    drop_seconds: float
    changes: int

    @property
    def over_time(self) -> float:
        return self.over_seconds / self.seconds if self.seconds else 0.0

    @property
    def follow_seconds(self) -> float | None:
        return self.drop_seconds / self.drops if self.drops else None

    def share_of_raw(self, amount: float) -> float:
        return amount / max(1.0, self.raw)


def report_in_effect(resource: str, series: SampleSeries, setup: AgentSetup, node: str) -> ValueArray:
    return replay_series(resource, series, setup.settings_on(node)).reported_at(series.times, before=True)


def score_reports(
    series: SampleSeries, reports: Sequence[ValueArray], span: TimeSpan = _ALWAYS
) -> list[ReplayScore] | None:
    """On the same samples: those at which each has a report. None if there are none."""
    kept = np.isfinite([series.values, *reports]).all(axis=0) & (span[0] <= series.times) & (series.times < span[1])
    return [_score(series.values[kept], one[kept], series.period / SECOND) for one in reports] if kept.any() else None


def _score(raw: ValueArray, report: ValueArray, seconds: float) -> ReplayScore:
    excess, behind = report - raw, raw < (1 - DROP_THRESHOLD) * report
    means = (float(one.mean()) for one in (raw, report, np.maximum(-excess, 0), np.maximum(excess, 0)))
    drops = int(np.count_nonzero(np.diff(behind.astype(np.int8), prepend=0) == 1))
    times = len(raw) * seconds, int((excess > 0).sum()) * seconds
    return ReplayScore._make(
        (*means, *times, drops, int(behind.sum()) * seconds, int(np.count_nonzero(np.diff(report))))
    )


def score_nodes(
    history: HeadroomHistory, resource: str, setups: Sequence[AgentSetup], span: TimeSpan = _ALWAYS
) -> dict[str, list[ReplayScore]]:
    found = {}
    for node, lanes in history.nodes.items():
        if series := lanes.get(resource):
            found[node] = score_reports(
                series, [report_in_effect(resource, series, setup, node) for setup in setups], span
            )
    return {node: own for node, own in found.items() if own}


def sum_scores(of_nodes: Iterable[Sequence[ReplayScore]]) -> list[ReplayScore]:
    """The fleet's, for each setup."""
    return [ReplayScore._make(map(sum, zip(*column, strict=True))) for column in zip(*of_nodes, strict=True)]
