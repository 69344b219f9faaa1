"""Finds the settings with which Katalyst's reporter offers the most room, within a limit on over-promising.

To over-promise is to offer more than the node's real spare capacity (its raw headroom). The best settings are chosen on
the earlier part of the history and then tested on the later part, so that a lucky fit is not recommended.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.katalyst.setup import AgentSetup
from ullage.reporter.grid_search import TuningPoint, score_grid, windows_to_try
from ullage.reporter.history import HeadroomHistory
from ullage.reporter.replay import require_runnable
from ullage.reporter.score import ReplayScore, TimeSpan, score_nodes, sum_scores

FITTED_SHARE = 2 / 3
"""The share of the history on which the settings are chosen."""
MIN_SAMPLES = 60
_MIN_WINDOWS_IN_HISTORY = 8

# These three are shares of the raw headroom.
_MIN_GAIN = 0.001
"""A smaller gain is not worth restarting the agents for."""
_MIN_FRONTIER_GAIN = _MIN_GAIN / 4
_TEST_TOLERANCE = _MIN_GAIN / 10

_SIGNIFICANT_DECIMALS = 9
"""Shares that agree to this many decimals differ only by floating-point error."""

_SOME_WERE_REJECTED = "Settings that offered more on the earlier part went above the limit on the later part."


class TuningResult(NamedTuple):
    """The outcome of a search for settings."""

    tried: int
    """The number of combinations of settings that were scored."""
    fitted: TimeSpan
    """The earlier part of the history, on which `current`, `frontier` and `best` were scored."""
    tested: TimeSpan
    """The later part of the history."""
    current: TuningPoint
    frontier: Sequence[TuningPoint]
    """The best trade-offs, from the least over-promise to the least waste. `best` is among them if it is a change."""
    best: TuningPoint | None
    """The settings that offer the most while staying within the limit on both parts, or None if none do."""
    test_scores: Mapping[str, Sequence[ReplayScore]]
    """Each resource's two scores on the later part: of the current settings, and of the best (or else the safest)."""
    recommended: bool
    """Whether it is worth changing to `best`."""
    is_within_limit: bool
    """Whether the advised settings, changed or not, stay within the limit on the later part too."""
    verdict: str

    @property
    def points(self) -> list[TuningPoint]:
        """The current settings and the frontier, from the least over-promise to the most."""
        return sorted([self.current, *self.frontier], key=lambda point: point.worst_over)


class _Advice(NamedTuple):
    recommended: bool
    is_within_limit: bool
    verdict: str


def tune(
    history: HeadroomHistory,
    setup: AgentSetup,
    limit: float | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> TuningResult:
    """Search for the best settings.

    `limit` is the largest acceptable over-promise, as a share of the raw headroom. By default, each resource's limit is
    its over-promise under the current settings. `progress` is called with the share done, and may raise to cancel.
    """
    require_runnable(setup)
    history = _tunable_history(history, setup)
    start, end = history.span
    windows = windows_to_try(history.period, max_window=(end - start) // _MIN_WINDOWS_IN_HISTORY)
    middle = start + int((end - start) * FITTED_SHARE)
    all_windows_full = start + max(window.length for window in windows)
    fitted = (all_windows_full, middle)
    tested = (middle, end + 1)

    (current,) = _as_points(_total_scores(history, [setup], fitted, "earlier"))
    points = list(score_grid(history, setup, windows, fitted, list(current.over), progress))
    limits = _limits(current, limit)
    acceptable = [point for point in (current, *points) if _is_within(point, limits)]
    candidates = _candidates(acceptable)
    safest = min(points, key=lambda point: point.worst_over)

    # The later part can only reject a candidate. It never reorders them, so it stays a fair test.
    to_test = [setup.with_changes([*setup.changes, *point.changes]) for point in (*candidates, safest, current)]
    later_scores = _total_scores(history, to_test, tested, "later")
    *tested_candidates, tested_safest, tested_current = _as_points(later_scores)
    rejected = len(list(takewhile(lambda point: not _passes_test(point, tested_current, limit), tested_candidates)))
    # The first candidate that passed, or else the safest point, which comes after the candidates.
    test_scores = {resource: [scores[-1], scores[rejected]] for resource, scores in later_scores.items()}

    best = candidates[rejected] if rejected < len(candidates) else None
    if best:
        advice = _advise(current, best, tested_current, tested_candidates[rejected], limit)
        if rejected:
            advice = advice._replace(verdict=f"{advice.verdict} {_SOME_WERE_REJECTED}")
    else:
        advice = _Advice(False, False, _nothing_passes_verdict(limit, bool(candidates), tested_safest))
    return TuningResult(len(points), fitted, tested, current, _frontier(points, best), best, test_scores, *advice)


def _candidates(acceptable: Sequence[TuningPoint]) -> list[TuningPoint]:
    """Return the points to test, in order: the one that offers the most, and then the safer ones on the frontier."""
    by_offer = sorted(acceptable, key=lambda point: -round(point.mean_offered, _SIGNIFICANT_DECIMALS))
    frontier = _frontier(acceptable, None)
    return by_offer[:1] + [point for point in by_offer[1:] if point in frontier or not point.changes]


def _passes_test(tested: TuningPoint, tested_current: TuningPoint, limit: float | None) -> bool:
    """Return whether settings stay within the limit on the later part of the history."""
    if limit is None:
        return _is_within(tested, tested_current.over, _TEST_TOLERANCE)
    return _is_within(tested, _limits(tested_current, limit))


def _tunable_history(history: HeadroomHistory, setup: AgentSetup) -> HeadroomHistory:
    """Return the history of the nodes where reclaim is on. Raise UllageError if it is too short to search."""
    nodes = {node: series for node, series in history.nodes.items() if setup.settings_on(node).reclaim.enabled}
    if not nodes:
        raise UllageError("reclaim is off on these nodes, so the reporter's settings have no effect")
    history = HeadroomHistory(history.source, nodes)
    start, end = history.span
    if not history.period or end - start < MIN_SAMPLES * history.period:
        raise UllageError(f"the history is too short: the search needs at least {MIN_SAMPLES} samples of raw headroom")
    return history


def _total_scores(
    history: HeadroomHistory, setups: Sequence[AgentSetup], span: TimeSpan, part_name: str
) -> dict[str, list[ReplayScore]]:
    """Return each resource's scores, one for each setup, summed over the nodes."""
    scores_by_resource = {}
    for resource in history.resources:
        scores = sum_scores(score_nodes(history, resource, setups, span).values())
        if not scores:
            continue
        if scores[0].raw <= 0:
            raise UllageError(
                f"the {part_name} part of the history has no raw headroom of {resource}, so there is nothing to tune"
            )
        scores_by_resource[resource] = scores
    if not scores_by_resource:
        raise UllageError(
            f"the agent reports nothing in the {part_name} part of the history: "
            "too many samples are missing, or the window is too long"
        )
    return scores_by_resource


def _as_points(scores_by_resource: Mapping[str, Sequence[ReplayScore]]) -> list[TuningPoint]:
    """Convert the result of `_total_scores` to one point for each setup."""
    points = []
    for setup_scores in zip(*scores_by_resource.values(), strict=True):
        scores = dict(zip(scores_by_resource, setup_scores, strict=True))
        offered = {resource: score.share_of_raw(score.offered) for resource, score in scores.items()}
        over = {resource: score.share_of_raw(score.over) for resource, score in scores.items()}
        points.append(TuningPoint((), offered, over))
    return points


def _limits(current: TuningPoint, limit: float | None) -> Mapping[str, float]:
    """Return the largest acceptable over-promise for each resource."""
    return current.over if limit is None else dict.fromkeys(current.over, limit)


def _is_within(point: TuningPoint, limits: Mapping[str, float], tolerance: float = 10**-_SIGNIFICANT_DECIMALS) -> bool:
    return all(over <= limits.get(resource, over) + tolerance for resource, over in point.over.items())


def _frontier(points: Sequence[TuningPoint], best: TuningPoint | None) -> list[TuningPoint]:
    """Return the points that waste clearly less than every point with a smaller over-promise, and `best`."""
    frontier: list[TuningPoint] = []
    for point in sorted(points, key=lambda point: (round(point.worst_over, _SIGNIFICANT_DECIMALS), point.mean_wasted)):
        if not frontier or point.mean_wasted < frontier[-1].mean_wasted - _MIN_FRONTIER_GAIN:
            frontier.append(point)
    if best and best.changes and best not in frontier:
        frontier.append(best)
    return sorted(frontier, key=lambda point: point.worst_over)


def _nothing_passes_verdict(limit: float | None, had_candidates: bool, tested_safest: TuningPoint) -> str:
    over = tested_safest.worst_over
    if had_candidates:
        return (
            f"No settings are advised. Those that stay within the limit of {limit:.2%} on the earlier part of the "
            f"history go above the limit on the later part, where the safest over-promise {over:.2%}."
        )
    return f"No settings stay within the limit of {limit:.2%}. The smallest over-promise is {over:.2%}."


def _advise(
    current: TuningPoint, best: TuningPoint, tested_current: TuningPoint, tested_best: TuningPoint, limit: float | None
) -> _Advice:
    """Decide whether to recommend `best`. The `tested_` points are scores on the later part of the history."""
    old_over = tested_current.worst_over
    new_over = tested_best.worst_over
    gain = tested_best.mean_offered - tested_current.mean_offered
    is_better = gain >= _MIN_GAIN or (old_over - new_over > _MIN_GAIN and gain > -_MIN_GAIN)
    may_stay = _is_within(current, _limits(current, limit)) and _passes_test(tested_current, tested_current, limit)
    if best.changes and (is_better or not may_stay):
        verdict = (
            f"On the later part of the history, the best settings offer {abs(gain):.2%} "
            f"{'more' if gain >= 0 else 'less'} of the raw headroom, and over-promise {new_over:.2%} instead of "
            f"{old_over:.2%}."
        )
        return _Advice(recommended=True, is_within_limit=True, verdict=verdict)
    return _Advice(False, True, "The current settings are as good as any that were tried.")
