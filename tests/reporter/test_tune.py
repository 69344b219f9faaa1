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


def wandering(seed, ticks=600, step=30):
    chance = np.random.default_rng(seed)
    cores = np.clip(20 + chance.normal(0, 2, ticks).cumsum() % 30 - 15, 0, None).round()
    cores[chance.random(ticks) < 0.02 * (np.arange(ticks) > 99)] = np.nan
    times = np.arange(ticks) * step * SECOND + chance.integers(0, 10**6, ticks).cumsum()
    return {
        "cpu": SampleSeries(times, cores * 1000, [int(times[200]) - 1]),
        "memory": SampleSeries(times, cores * 2**30),
    }


def test_the_search_s_figures_are_those_of_an_exact_replay():
    history = HeadroomHistory("", {f"n{seed}": wandering(seed, 600 - 50 * seed) for seed in range(3)})
    result = tune(history, SETUP)
    assert len(result.frontier) > 3
    for point in result.frontier:
        for name in history.resources:
            setups = [SETUP.with_changes([*SETUP.changes, *point.changes])]
            (exact,) = sum_scores(score_nodes(history, name, setups, result.fitted).values())
            assert [point.offered[name], point.over[name]] == pytest.approx(
                [exact.share_of_raw(exact.offered), exact.share_of_raw(exact.over)]
            )


def test_the_later_part_has_no_say_in_the_choice():
    lanes = wandering(1)
    calm = {
        name: SampleSeries(one.times, np.where(np.arange(600) < 401, one.values, 9000), one.restarts)
        for name, one in lanes.items()
    }
    first, second = (tune(HeadroomHistory("", {"n": one}), SETUP, 0.03) for one in (lanes, calm))
    assert first.best == second.best and first.best.worst_over <= 0.03 and first.test_scores != second.test_scores


def test_no_period_is_shorter_than_the_recorded_one_and_reserve_and_floor_are_left():
    result = tune(HeadroomHistory("", {"n": wandering(2, step=120)}), SETUP)
    changes = [change for point in result.frontier for change in point.changes]
    assert all(change.flag.startswith("headroom-reporter") for change in changes)
    assert {change.value for change in changes if change.flag.endswith("period")} <= {"2m", "4m", "8m"}


def test_it_can_be_cancelled():
    def cancel(share):
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(HeadroomHistory("", {"n": wandering(3)}), SETUP, progress=cancel)


def test_on_the_demo_the_defaults_are_beaten_and_the_replay_matches_the_log(ullage):
    answer = ullage("--demo", "reporter", "tune", "--sample=2", "-o", "json")
    now, best = (score for score in answer.json["scores"] if score["resource"] == "cpu")
    assert answer.json["recommended"] and best["offered"] > now["offered"] and "different then" not in answer.err


@pytest.mark.parametrize(
    ("cores", "options", "status", "told"),
    [
        ([20] * 200, [], 0, "as good as any"),
        ([20, 1] * 100, ["--accept=0"], 1, "No setting keeps within"),
        ([20] * 140 + [30, 5] * 30, ["--accept=1"], 1, "beyond what was accepted"),
        ([0] * 200, [], 2, "nothing to tune"),
        ([20] * 20, [], 2, "at least 60 samples"),
        ([20] * 200, [f"--set={WINDOW}-time=9h"], 2, "the window is too long"),
    ],
)
def test_where_there_is_nothing_to_recommend(ullage, tmp_path, cores, options, status, told):
    (tmp_path / "n.csv").write_text(table(cpu=cores))
    answer = ullage("reporter", "tune", "--samples", tmp_path / "n.csv", *options)
    assert answer.status == status and told in answer.out + answer.err and "--set" not in answer.out
