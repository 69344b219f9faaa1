from dataclasses import dataclass
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import NOW, decoded, manifest, namespace, pod, quota, recorded, snapshot_of, store_of
from ullage.model.assumptions import Assumptions
from ullage.model.clock import parse_time
from ullage.model.limits import LimitUsage
from ullage.model.selector import Requirement
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.wire import parse_amounts
from ullage.quota.aaq.setup import AAQ_GATE, aaq_evaluator
from ullage.quota.admission import NamespaceAdmission, try_ungate_all
from ullage.quota.audit import QuotaCounter
from ullage.quota.kinds import AAQ_CLUSTER_QUOTA, AAQ_QUOTA
from ullage.quota.trend import time_until_full
from ullage.quota.warnings import quota_warnings
from ullage.sources.kinds import POD
from ullage.sources.statuses import write_statuses

ARQ = AAQ_QUOTA
TERMINATING, BEST_EFFORT = Requirement("Terminating", "Exists"), Requirement("BestEffort", "Exists")


@dataclass
class Stub:
    usage: dict
    match: bool = True
    error: int = 0
    """True is always; a number is so many times."""
    name: str = "stub"
    calls: int = 0

    def __call__(self, pod, pods):
        self.calls += 1
        if self.error is True or self.calls <= self.error:
            raise RuntimeError("broken")
        return parse_amounts(self.usage) if self.match else None


def nonzero(figures):
    return {key: amount for key, amount in figures.items() if amount}


def gated(key, **more):
    return pod(key, schedulingGates=[{"name": AAQ_GATE}], **more)


@pytest.mark.parametrize("case", recorded("quota"))
def test_the_recorded_cases(case):
    expect, now, calculators = case["expect"], parse_time(case["now"]), [Stub(**c) for c in case.get("calculators", ())]
    exists = expect.get("verdict") in ("gated", "released")
    store = store_of(*case["objects"], *[case["candidate"]] * exists)
    write_statuses(store, now, Assumptions(calculators=calculators))
    snapshot = store.snapshot()
    for key, wanted in expect.get("podUsage", {}).items():
        charge = aaq_evaluator(snapshot, now, calculators).usage(snapshot.pods.get(*key.split("/")))
        assert nonzero(charge.amounts) == nonzero(parse_amounts(wanted))
    used = {f"{found.kind}/{found.key}": nonzero(found.used) for found in snapshot.quotas}
    for key, wanted in expect.get("used", {}).items():
        assert used[key] == nonzero(parse_amounts(wanted))
    if "verdict" in expect:
        candidate = decoded(case["candidate"])
        door = NamespaceAdmission(snapshot, candidate.namespace, now)
        admission = door.try_ungate(candidate) if exists else door.create(candidate)
        assert admission.verdict == expect["verdict"]
        assert not expect.get("message") or admission.refusal.message == expect["message"]
    if "released" in expect:
        assert [one.pod.key for one in try_ungate_all(snapshot, "team", now) if one.verdict == "released"] == expect[
            "released"
        ]


def usage(*calculators):
    return aaq_evaluator(snapshot_of(pod("a/p")), NOW, calculators).usage(decoded(pod("a/p")))


def test_matches_are_summed_and_replace_the_stock_usage():
    charge = usage(Stub({"cpu": "1"}), Stub({"cpu": "9"}, match=False), Stub({"cpu": "2"}, name="other"))
    assert (charge.amounts, charge.calculators) == ({"cpu": 3000}, ("stub", "other"))


def test_a_calculator_gets_ten_tries_and_then_stock_usage_stands_in():
    assert usage(Stub({"cpu": "7"}, error=9)).amounts == {"cpu": 7000}
    charge = usage(hopeless := Stub({"cpu": "7"}, error=10))
    assert (charge.amounts["cpu"], hopeless.calls, charge.errors) == (1000, 10, ("calculator stub failed: broken",))


def test_the_evaluator_s_other_operations():
    plain, timed = decoded(pod("a/p")), decoded(pod("a/timed", cpu="2", activeDeadlineSeconds=5))
    evaluator = aaq_evaluator(
        snapshot_of(pod("a/p"), pod("a/timed", cpu="2", activeDeadlineSeconds=5), gated("a/g")), NOW
    )
    requests = [
        ("CREATE",),
        ("UPDATE", "resize"),
        ("UPDATE", "", plain, timed),
        ("UPDATE", "", plain, plain),
        ("DELETE",),
    ]
    assert [evaluator.handles(*request) for request in requests] == [True, True, True, False, False]
    assert (evaluator.group_resource, evaluator.constraints(["limits.cpu"], plain)) == (("", "pods"), [])
    assert evaluator.matching_resources(["services"]) == ["services"]
    assert [evaluator.matches(decoded(quota("a/q", {key: "1"}, {})), plain) for key in ("cpu", "cpu/vmi")] == [
        True,
        False,
    ]
    assert evaluator.matching_scopes(timed, [TERMINATING, BEST_EFFORT]) == [TERMINATING]
    assert evaluator.uncovered_quota_scopes([TERMINATING, BEST_EFFORT], [TERMINATING]) == [BEST_EFFORT]
    assert [evaluator.usage_stats("a", ["x"], scopes)["cpu"] for scopes in ([], [TERMINATING])] == [3000, 2000]
    assert evaluator.usage_stats("a", ["x"], [Requirement("PriorityClass", "In")]) == {"x": 0}
    with pytest.raises(TypeError, match="expected a Pod"):
        evaluator.usage("a string")


def test_a_gate_pass_charges_as_it_goes_and_a_large_pod_blocks_no_other():
    other = pod("a/0-two-gates", schedulingGates=[{"name": AAQ_GATE}, {"name": "other"}])
    pods = [gated("a/1", cpu="9"), gated("a/2", cpu="2"), gated("a/3", cpu="2"), gated("a/4", cpu="1"), other]
    snapshot = snapshot_of(quota("a/q", {"cpu": "3"}, {"cpu": "0"}, ARQ), *pods)
    assert [one.verdict for one in try_ungate_all(snapshot, "a", NOW)] == ["gated", "released", "gated", "released"]


def recount(store, counter=None, now=NOW):
    return next(iter((counter or QuotaCounter())(store.snapshot(), now).recounts.values()))


def test_a_pod_stuck_terminating_stops_counting_with_no_event():
    leaving = pod("a/p", "n")
    leaving["metadata"] |= {"deletionTimestamp": NOW.isoformat(), "deletionGracePeriodSeconds": 30}
    store, counter = store_of(quota("a/q", {"pods": "5", "count/pods": "5", "secrets": "1"}), leaving), QuotaCounter()
    assert recount(store, counter).used == {"pods": 1000, "count/pods": 1000}
    assert recount(store, counter, NOW + timedelta(seconds=31)).used == {"pods": 0, "count/pods": 1000}


def test_a_recount_that_cannot_be_trusted_says_so_and_flags_nothing():
    settings = manifest("AAQ", "aaq", spec={"configuration": {"sidecarEvaluators": [{"name": "s"}]}})
    store = store_of(quota("a/q", {"cpu": "5"}, {"cpu": "4"}, ARQ), pod("a/p"), settings)
    assert "1 sidecar calculator that Ullage can't reach" in recount(store).incomplete_because[0]
    assert not recount(store).differs(LimitUsage("cpu", 4000, 5000))
    assert recount(store, QuotaCounter([Stub({}, match=False)], sidecars=1)).differs(LimitUsage("cpu", 4000, 5000))
    store.set_sync_status(POD, SyncStatus(SyncState.CURRENT, namespace="b"))
    assert recount(store).used is None


def test_a_pod_event_charges_only_that_pod():
    store = store_of(
        *(made for n in range(20) for made in (quota(f"n{n % 4}/q{n}", {"cpu": "1"}), pod(f"n{n % 4}/p{n}")))
    )
    (counter := QuotaCounter())(store.snapshot(), NOW)
    store.put(POD, [decoded(pod("n1/new")), decoded(pod("unlimited/p"))])
    counter(store.snapshot(), NOW)
    assert counter.pods_charged == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from([None, 5]), st.booleans())))
def test_running_recounts_equal_fresh_ones(changes):
    scoped = quota("a/scoped", {}, kind=ARQ) | {"spec": {"hard": {"cpu": "9"}, "scopes": ["Terminating"]}}
    store, counter = store_of(quota("a/q", {"cpu": "9", "pods": "9"}), scoped), QuotaCounter()
    for name, cores, deadline, held in changes:
        made = (gated if held else pod)(f"a/{name}", cpu=str(cores), activeDeadlineSeconds=deadline)
        store.put(POD, [decoded(made)]) if cores else store.remove(POD, "a", str(name))
        assert counter(store.snapshot(), NOW).recounts == QuotaCounter()(store.snapshot(), NOW).recounts


@pytest.mark.parametrize(
    ("made", "warning"),
    [
        (quota("b/q", {"limits.nvidia.com/gpu": "1"}), "limits nothing"),
        (quota("a/q", {"cpu": "1"}, kind=ARQ), "AAQ does not gate the pods of a"),
        (quota("b/q", {"cpu/vmi": "1"}, kind=ARQ), "counted but not enforced"),
        (quota("b/q", {}, kind=ARQ) | {"spec": {"scopes": ["BestEffort"]}}, "gate ignores this quota's scopes"),
        (manifest(AAQ_CLUSTER_QUOTA, "wide"), "allowApplicationAwareClusterResourceQuota is off"),
    ],
)
def test_traps(made, warning):
    (found,) = quota_warnings(decoded(made), snapshot_of(namespace("a")))
    assert warning in found


@pytest.mark.parametrize(
    ("values", "hours"),
    [
        (range(7), 4),
        ([0, None, 2, 3, 4, 5, 6], 4),
        ([6] * 7, None),
        (range(12, 5, -1), None),
        ([0, 6] * 4, None),
        ([1, 6], None),
    ],
)
def test_only_steady_growth_gives_a_time_until_full(values, hours):
    left = time_until_full(list(values), timedelta(hours=6), LimitUsage("pods", 6, 10))
    assert (left and round(left / timedelta(hours=1), 3)) == hours
