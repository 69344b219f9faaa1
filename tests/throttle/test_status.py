"""What the cluster reports about throttles: thresholds, overrides, held pods, and containers' CPU throttling."""

import pytest
from msgspec.structs import replace

from tests.manifests import (
    NOW,
    container,
    decoded,
    pod,
    snapshot_of,
    store_of,
    throttle,
    throttle_amount,
    unschedulable_pod,
)
from ullage.model.metrics import CfsSample, Metrics
from ullage.throttle.cfs import cpu_throttling
from ullage.throttle.status import throttle_states
from ullage.throttle.threshold import threshold_at


def override(begin="", end="", **threshold):
    return {"begin": begin, "end": end, "threshold": throttle_amount(**threshold)}


def threshold_with(*overrides):
    return threshold_at(decoded(throttle("a/t", {"cpu": "1", "pods": 5}, overrides=overrides)), NOW)


def test_active_overrides_replace_the_threshold_and_the_first_wins():
    assert threshold_with(override(cpu="2"), override(cpu="3", memory="4")) == {"cpu": 2000, "memory": 4000}


def test_an_override_applies_at_both_its_begin_and_its_end():
    assert threshold_with(override("2026-01-15T13:00:00+01:00", "2026-01-15T12:00:00.000Z", pods=0)) == {"pods": 0}


@pytest.mark.parametrize(
    "window",
    [("2026-01-15T12:00:01Z", ""), ("2026-01-01", ""), ("2026-01-01T00:00:00", ""), ("", "2027-13-01T00:00:00Z")],
)
def test_an_inactive_or_invalid_override_is_ignored(window):
    assert threshold_with(override(*window, cpu="9")) == {"cpu": 1000, "pods": 5000}


def test_an_empty_status_is_zero_and_a_missing_one_is_unknown():
    idle, without_status = throttle_states(
        snapshot_of(throttle("a/a", {"cpu": "1"}, {}), throttle("a/b", {"cpu": "1"})), NOW
    )
    assert (idle.usages[0].used, without_status.usages[0].used, without_status.caution) == (0, None, "no status yet")


def test_held_pods_come_from_the_scheduler_message():
    message = "0/3 nodes are available: clusterthrottle[active]=/gpu, throttle[insufficient]=a/x,a/y.z. preemption: no"
    throttles = [throttle(key, {"cpu": "1"}, {}) for key in ("a/idle", "gpu", "a/x", "a/y.z")]
    states = throttle_states(snapshot_of(*throttles, unschedulable_pod("a/p", message)), NOW)
    assert [(state.throttle.key, [hold.verdict for hold in state.holds]) for state in states] == [
        ("/gpu", ["active"]),
        ("a/x", ["insufficient"]),
        ("a/y.z", ["insufficient"]),
        ("a/idle", []),
    ]


def test_a_status_that_lags_behind_an_override_is_flagged():
    (state,) = throttle_states(snapshot_of(throttle("a/t", {"cpu": "1"}, {}, [override(cpu="2")])), NOW)
    assert (state.threshold, state.caution) == ({"cpu": 2000}, "status lags")


def test_a_nearly_idle_container_is_not_starved_however_often_it_is_throttled():
    store = store_of(pod("a/p", "n", containers=[container(limits={"cpu": "1"})]))
    busy = CfsSample("a", "p", "app", 0.4, 900)
    samples = [busy, replace(busy, ratio=0.6, cpu=20), replace(busy, pod="gone")]
    store.set_metrics(Metrics("prometheus", NOW, {}, {}, samples))
    rows = cpu_throttling(store.snapshot())
    assert [(row.ratio, row.limit, row.starved) for row in rows] == [(0.6, 1000, False), (0.4, 1000, True)]
