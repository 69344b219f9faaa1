"""The search for settings: fitted on the earlier part of the history, and scored on the later part."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.katalyst import flags
from ullage.katalyst.flag_values import parse_resource_list
from ullage.katalyst.setup import AgentSetup
from ullage.model.duration import format_duration
from ullage.model.katalyst import AgentArgument
from ullage.model.resources import CPU, MEMORY
from ullage.reporter.batch_replay import BatchReplay, WindowSettings
from ullage.reporter.history import HeadroomHistory, to_agent_units
from ullage.reporter.replay import require_runnable
from ullage.reporter.score import ReplayScore, TimeSpan, score_nodes, sum_scores

FITTED_SHARE = 2 / 3
MIN_SAMPLES = 60
_AGGREGATES = (("average", ""), *(("percentile", rank) for rank in ("0", "25", "50", "75")))
_SHAPES = (*((1, size) for size in (1, 2, 3, 4, 6, 10, 20)), (2, 1), (2, 2), (2, 4), (2, 8), (4, 1), (4, 3))
"""A period in recorded periods, and a window in those."""
_MIN_STEPS = (("100m", "100Mi"), ("300m", "300Mi"), ("1", "1Gi"), ("2", "2Gi"))
_MAX_STEPS = (("2", "2560Mi"), ("4", "5Gi"), ("8", "10Gi"), ("16", "20Gi"), ("64", "80Gi"))
_CELLS_AT_ONCE = 12_000
_SAME = 0.001
"""A gain of less than this share of the raw headroom is not worth a restart."""


class TuningPoint(NamedTuple):
    """Shares of the raw headroom, by resource."""

    changes: tuple[AgentArgument, ...]
    offered: Mapping[str, float]
    over: Mapping[str, float]

    @property
    def worst_over(self) -> float:
        return max(self.over.values())

    @property
    def mean_offered(self) -> float:
        return fmean(self.offered.values())

    @property
    def mean_wasted(self) -> float:
        return max(0.0, fmean(1 - self.offered[resource] + self.over[resource] for resource in self.over))


class TuningResult(NamedTuple):
    tried: int
    fitted: TimeSpan
    tested: TimeSpan
    current: TuningPoint
    frontier: Sequence[TuningPoint]
    """From the least over-promise to the least waste. It has the best, if there is one."""
    best: TuningPoint | None
    """None if nothing is within what was accepted."""
    test_scores: Mapping[str, Sequence[ReplayScore]]
    """The current settings and the best, on the later part."""
    recommended: bool
    is_within_limit: bool
    """What it advises keeps within what was accepted, on the later part too."""
    verdict: str


def tune(
    history: HeadroomHistory,
    setup: AgentSetup,
    accepted: float | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> TuningResult:
    """`accepted` is a share of the raw headroom; without it, what each resource is over-promised now.

    `progress` is told the share that is done, and may raise to cancel.
    """
    require_runnable(setup)
    reclaiming = {node: lanes for node, lanes in history.nodes.items() if setup.settings_on(node).reclaim.enabled}
    if not reclaiming:
        raise UllageError("reclaim is off on these nodes, so no setting of the reporter changes anything")
    history = HeadroomHistory(history.source, reclaiming)
    (start, end), period = history.span, history.period
    if not period or end - start < MIN_SAMPLES * period:
        raise UllageError(f"the search needs at least {MIN_SAMPLES} samples of raw headroom")
    smoothings = list(_smoothings(period, (end - start) // 8))
    middle = start + int((end - start) * FITTED_SHARE)
    fitted, tested = (start + max(one.window for one in smoothings), middle), (middle, end + 1)
    current = _point((), {name: one[0] for name, one in _fleet(history, [setup], fitted, "earlier").items()})
    points = list(_search(history, setup, smoothings, fitted, [*current.over], progress))
    limits = current.over if accepted is None else dict.fromkeys(current.over, accepted)
    within = [point for point in (current, *points) if _is_within(point, limits)]
    best = max(within, key=lambda point: round(point.mean_offered, 9), default=None)
    chosen = best or min(points, key=lambda point: point.worst_over)
    later = _fleet(history, [setup, setup.with_changes([*setup.changes, *chosen.changes])], tested, "later")
    now, then = (_point((), {name: pair[at] for name, pair in later.items()}) for at in (0, 1))
    outcome = _judge(current, best, now, then, accepted)
    return TuningResult(len(points), fitted, tested, current, _frontier(points, best), best, later, *outcome)


def _smoothings(period: int, longest: int) -> Iterator[WindowSettings]:
    for (periods, size), aggregate in product(_SHAPES, _AGGREGATES):
        if periods * size * period <= longest and (size > 1 or aggregate == _AGGREGATES[0]):
            yield WindowSettings(periods * period, periods * size * period, *aggregate)


def _search(
    history: HeadroomHistory,
    setup: AgentSetup,
    smoothings: Sequence[WindowSettings],
    span: TimeSpan,
    searched: Sequence[str],
    progress: Callable[[float], None],
) -> Iterator[TuningPoint]:
    batches = {
        name: BatchReplay(
            name,
            [(own[name], setup.settings_on(node).reclaim) for node, own in history.nodes.items() if name in own],
            span,
        )
        for name in searched
    }
    # A resource without history keeps the steps that it has.
    texts = [
        [
            ",".join(f"{name}={size}" for name, size in zip((CPU, MEMORY), step, strict=True) if name in searched)
            for step in pair
        ]
        for pair in product(_MIN_STEPS, _MAX_STEPS)
    ]
    steps = {
        name: [
            (
                to_agent_units(name, parse_resource_list(least)[name]),
                to_agent_units(name, parse_resource_list(most)[name]),
            )
            for least, most in texts
        ]
        for name in searched
    }
    at_once = max(1, min(len(smoothings) // 8, _CELLS_AT_ONCE // (len(texts) * len(history.nodes))))
    for start in range(0, len(smoothings), at_once):
        progress(start / len(smoothings))
        some = smoothings[start : start + at_once]
        results = {name: batch.run(some, steps[name]) for name, batch in batches.items()}
        for (column, smoothing), (row, pair) in product(enumerate(some), enumerate(texts)):
            offered, over = (
                {
                    name: max(0.0, float(results[name][part][row, column])) / max(1, batches[name].raw)
                    for name in results
                }
                for part in (0, 1)
            )
            yield TuningPoint(_changes(smoothing, *pair), offered, over)
    progress(1)


def _changes(smoothing: WindowSettings, least: str, most: str) -> tuple[AgentArgument, ...]:
    names = flags.PERIOD, flags.WINDOW, flags.FUNCTION, flags.ARGUMENT, flags.MIN_STEP, flags.MAX_STEP
    times = format_duration(smoothing.period), format_duration(smoothing.window)
    return tuple(map(AgentArgument, names, (*times, smoothing.function, smoothing.argument, least, most)))


def _fleet(
    history: HeadroomHistory, setups: Sequence[AgentSetup], span: TimeSpan, part: str
) -> dict[str, list[ReplayScore]]:
    found = {name: sum_scores(score_nodes(history, name, setups, span).values()) for name in history.resources}
    if not any(found.values()):
        raise UllageError(
            f"nothing is reported in the {part} part of the history: it has gaps, or the window is too long"
        )
    if empty := [name for name, scores in found.items() if scores and scores[0].raw <= 0]:
        raise UllageError(f"there is no raw headroom of {empty[0]} in the {part} part, so there is nothing to tune")
    return {name: scores for name, scores in found.items() if scores}


def _point(changes: tuple[AgentArgument, ...], scores: Mapping[str, ReplayScore]) -> TuningPoint:
    offered = {name: score.share_of_raw(score.offered) for name, score in scores.items()}
    return TuningPoint(changes, offered, {name: score.share_of_raw(score.over) for name, score in scores.items()})


def _is_within(point: TuningPoint, limits: Mapping[str, float], slack: float = 1e-9) -> bool:
    return all(over <= limits.get(name, over) + slack for name, over in point.over.items())


def _frontier(points: Sequence[TuningPoint], best: TuningPoint | None) -> list[TuningPoint]:
    kept: list[TuningPoint] = []
    for point in sorted(points, key=lambda point: (round(point.worst_over, 9), point.mean_wasted)):
        if not kept or point.mean_wasted < kept[-1].mean_wasted - _SAME / 4:
            kept.append(point)
    kept += [best] if best and best.changes and best not in kept else []
    return sorted(kept, key=lambda point: point.worst_over)


def _judge(
    current: TuningPoint, best: TuningPoint | None, now: TuningPoint, then: TuningPoint, accepted: float | None
) -> tuple[bool, bool, str]:
    """`now` and `then` are the current settings and the best on the later part."""
    if best is None:
        return False, False, f"No setting keeps within {accepted:.2%}; the least over-promise is {then.worst_over:.2%}."
    limits = now.over if accepted is None else dict.fromkeys(now.over, accepted)
    gain, safer = then.mean_offered - now.mean_offered, now.worst_over - then.worst_over > _SAME
    holds_now, holds_then = (_is_within(point, limits, _SAME / 10) for point in (now, then))
    forced = accepted is not None and not _is_within(current, limits)
    if not best.changes or not (safer or holds_then) or not (forced or gain >= _SAME or (safer and gain > -_SAME)):
        breach = f" But on the later part they over-promise {now.worst_over:.2%}, beyond what was accepted."
        return False, holds_now, "The current settings are as good as any that were tried." + breach * (not holds_now)
    verdict = (
        f"On the later part the best offers {abs(gain):.2%} of the raw headroom {'more' if gain >= 0 else 'less'}, "
        f"and over-promises {then.worst_over:.2%} against {now.worst_over:.2%} now."
    )
    return True, holds_then, verdict + " That is beyond what was accepted." * (not holds_then)
