"""The search for the reporter's best settings."""

import numpy as np
import pytest

from tests.manifests import NOW
from tests.reporter.agents import WINDOW, table
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.setup import AgentSetup
from ullage.model.snapshot import Snapshot
from ullage.reporter.history import HeadroomHistory, SampleSeries
from ullage.reporter.score import score_nodes, sum_scores
from ullage.reporter.settings_sources import RECLAIM_ENABLED_LAYER, parse_changes
from ullage.reporter.tune import tune

SECOND = 10**9
SETUP = AgentSetup(
    [RECLAIM_ENABLED_LAYER],
    QosConfigResolver(Snapshot(), NOW),
    changes=parse_changes(["reserved-resource-for-report=cpu=1"]),
)


def random_walk(seed, ticks=600, step=30):
    """Return a node's samples, with a few failed ticks and a restart."""
    rng = np.random.default_rng(seed)
    cores = np.clip(20 + rng.normal(0, 2, ticks).cumsum() % 30 - 15, 0, None).round()
    cores[rng.random(ticks) < 0.02 * (np.arange(ticks) > 99)] = np.nan
    times = np.arange(ticks) * step * SECOND + rng.integers(0, 10**6, ticks).cumsum()
    return {
        "cpu": SampleSeries(times, cores * 1000, [int(times[200]) - 1]),
        "memory": SampleSeries(times, cores * 2**30),
    }


def test_the_scores_of_the_search_equal_those_of_an_exact_replay():
    history = HeadroomHistory("", {f"n{seed}": random_walk(seed, 600 - 50 * seed) for seed in range(3)})
    result = tune(history, SETUP)
    assert len(result.frontier) > 3
    for point in result.frontier:
        for name in history.resources:
            setups = [SETUP.with_changes([*SETUP.changes, *point.changes])]
            (exact,) = sum_scores(score_nodes(history, name, setups, result.fitted).values())
            assert [point.offered[name], point.over[name]] == pytest.approx(
                [exact.share_of_raw(exact.offered), exact.share_of_raw(exact.over)]
            )


def test_the_later_part_of_the_history_does_not_rank_the_settings():
    original = random_walk(1)
    calm = {
        name: SampleSeries(
            series.times, np.where(np.arange(600) < 401, series.values, np.nanmax(series.values)), series.restarts
        )
        for name, series in original.items()
    }
    first, second = (tune(HeadroomHistory("", {"n": series}), SETUP, 1) for series in (original, calm))
    assert first.best == second.best is not None and first.test_scores != second.test_scores


def test_no_period_is_shorter_than_the_recorded_one_and_reserve_and_floor_are_not_changed():
    result = tune(HeadroomHistory("", {"n": random_walk(2, step=120)}), SETUP)
    changes = [change for point in result.frontier for change in point.changes]
    assert all(change.flag.startswith("headroom-reporter") for change in changes)
    assert {change.value for change in changes if change.flag.endswith("period")} <= {"2m", "4m", "8m"}


def test_the_search_can_be_cancelled():
    def cancel(share):
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(HeadroomHistory("", {"n": random_walk(3)}), SETUP, progress=cancel)


def test_on_the_demo_the_defaults_are_beaten_and_the_replay_matches_the_log(ullage):
    answer = ullage("--demo", "reporter", "tune", "--sample=2", "-o", "json")
    now, best = (score for score in answer.json["scores"] if score["resource"] == "cpu")
    assert answer.json["recommended"] and best["offered"] > now["offered"] and "other settings" not in answer.err


@pytest.mark.parametrize(
    ("cores", "options", "status", "expected"),
    [
        ([20] * 200, [], 0, "as good as any"),
        ([20, 1] * 100, ["--accept=0"], 1, "No settings stay within"),
        ([20] * 140 + [30, 5] * 30, ["--accept=1"], 1, "above the limit"),
        ([0] * 200, [], 2, "nothing to tune"),
        ([20] * 20, [], 2, "at least 60 samples"),
        ([20] * 200, [f"--set={WINDOW}-time=9h"], 2, "the window is too long"),
    ],
)
def test_the_verdict_says_why_nothing_is_recommended(ullage, tmp_path, cores, options, status, expected):
    (tmp_path / "n.csv").write_text(table(cpu=cores))
    answer = ullage("reporter", "tune", "--samples", tmp_path / "n.csv", *options)
    assert answer.status == status and expected in answer.out + answer.err and "--set" not in answer.out


@pytest.mark.parametrize("seed", range(3))
def test_best_never_breaks_the_limit_on_the_later_part(seed):
    rng = np.random.default_rng(seed)
    cores = 20 + np.concatenate([rng.normal(0, 0.7, 400), rng.normal(0, 1.2, 200)])
    history = HeadroomHistory("", {"n": {"cpu": SampleSeries(np.arange(600) * 30 * SECOND, cores * 1000)}})
    outcomes = set()
    for limit in (0.0005, 0.002, 0.006):
        result = tune(history, SETUP, limit)
        _, tested = result.test_scores["cpu"]
        assert (result.best is not None) == result.is_within_limit
        assert not result.best or tested.share_of_raw(tested.over) <= limit
        outcomes.add("above the limit on the later part" in result.verdict)
    assert True in outcomes
