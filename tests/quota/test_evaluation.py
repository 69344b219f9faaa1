"""Quota and AAQ logic: what pods are charged, admission, the gate, recounts, warnings and trends."""

from dataclasses import dataclass
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import NOW, decoded, manifest, namespace, pod, quota, recorded_cases, snapshot_of, store_of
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

TERMINATING = Requirement("Terminating", "Exists")
BEST_EFFORT = Requirement("BestEffort", "Exists")


@dataclass
class StubCalculator:
    """A calculator that gives a fixed answer. The recorded cases describe theirs with the same fields."""

    usage: dict
    match: bool = True
    error: int = 0
    """How many calls fail before one succeeds. True means that all calls fail."""
    name: str = "stub"
    calls: int = 0

    def __call__(self, pod, pods):
        self.calls += 1
        if self.error is True or self.calls <= self.error:
            raise RuntimeError("broken")
        return parse_amounts(self.usage) if self.match else None


def nonzero(amounts):
    return {key: amount for key, amount in amounts.items() if amount}


def gated_pod(key, **options):
    return pod(key, schedulingGates=[{"name": AAQ_GATE}], **options)


@pytest.mark.parametrize("case", recorded_cases("quota"))
def test_results_agree_with_those_recorded_from_kubernetes_and_aaq(case):
    expected = case["expect"]
    now = parse_time(case["now"])
    calculators = [StubCalculator(**fields) for fields in case.get("calculators", ())]
    # AAQ's gate acts on a pod that has already been created.
    candidate_exists = expected.get("verdict") in ("gated", "released")
    store = store_of(*case["objects"], case["candidate"]) if candidate_exists else store_of(*case["objects"])
    write_statuses(store, now, Assumptions(calculators=calculators))
    snapshot = store.snapshot()

    for key, quantities in expected.get("podUsage", {}).items():
        charge = aaq_evaluator(snapshot, now, calculators).usage(snapshot.pods.get(*key.split("/")))
        assert nonzero(charge.amounts) == nonzero(parse_amounts(quantities))

    used = {f"{record.kind}/{record.key}": nonzero(record.used) for record in snapshot.quotas}
    for key, quantities in expected.get("used", {}).items():
        assert used[key] == nonzero(parse_amounts(quantities))

    if "verdict" in expected:
        candidate = decoded(case["candidate"])
        admission = NamespaceAdmission(snapshot, candidate.namespace, now)
        result = admission.try_ungate(candidate) if candidate_exists else admission.create(candidate)
        assert result.verdict == expected["verdict"]
        if expected.get("message"):
            assert result.refusal.message == expected["message"]

    if "released" in expected:
        results = try_ungate_all(snapshot, "team", now)
        assert [result.pod.key for result in results if result.verdict == "released"] == expected["released"]


def charge_with(*calculators):
    return aaq_evaluator(snapshot_of(pod("a/p")), NOW, calculators).usage(decoded(pod("a/p")))


def test_the_answers_of_calculators_are_summed_and_replace_the_default_charge():
    charge = charge_with(
        StubCalculator({"cpu": "1"}),
        StubCalculator({"cpu": "9"}, match=False),
        StubCalculator({"cpu": "2"}, name="other"),
    )
    assert (charge.amounts, charge.calculators) == ({"cpu": 3000}, ("stub", "other"))


def test_a_calculator_gets_ten_attempts_and_then_the_default_charge_is_used():
    assert charge_with(StubCalculator({"cpu": "7"}, error=9)).amounts == {"cpu": 7000}
    failing = StubCalculator({"cpu": "7"}, error=10)
    charge = charge_with(failing)
    assert (charge.amounts["cpu"], failing.calls, charge.errors) == (1000, 10, ("calculator stub failed: broken",))


def test_the_other_methods_of_the_evaluator():
    documents = [pod("a/p"), pod("a/timed", cpu="2", activeDeadlineSeconds=5)]
    plain, timed = map(decoded, documents)
    evaluator = aaq_evaluator(snapshot_of(*documents, gated_pod("a/g")), NOW)
    assert evaluator.handles("CREATE") is True
    assert evaluator.handles("UPDATE", "resize") is True
    assert evaluator.handles("UPDATE", "", plain, timed) is True
    assert evaluator.handles("UPDATE", "", plain, plain) is False
    assert evaluator.handles("DELETE") is False
    assert evaluator.group_resource == ("", "pods")
    assert evaluator.constraints(["limits.cpu"], plain) == []
    assert evaluator.matching_resources(["services"]) == ["services"]
    assert evaluator.matches(decoded(quota("a/q", {"cpu": "1"}, {})), plain) is True
    assert evaluator.matches(decoded(quota("a/q", {"cpu/vmi": "1"}, {})), plain) is False
    assert evaluator.matching_scopes(timed, [TERMINATING, BEST_EFFORT]) == [TERMINATING]
    assert evaluator.uncovered_quota_scopes([TERMINATING, BEST_EFFORT], [TERMINATING]) == [BEST_EFFORT]
    assert evaluator.usage_stats("a", ["x"], [])["cpu"] == 3000
    assert evaluator.usage_stats("a", ["x"], [TERMINATING])["cpu"] == 2000
    assert evaluator.usage_stats("a", ["x"], [Requirement("PriorityClass", "In")]) == {"x": 0}
    with pytest.raises(TypeError, match="expected a Pod"):
        evaluator.usage("a string")


def test_each_released_pod_is_charged_and_a_large_pod_blocks_no_other():
    other = pod("a/0-two-gates", schedulingGates=[{"name": AAQ_GATE}, {"name": "other"}])
    pods = [
        gated_pod("a/1", cpu="9"),
        gated_pod("a/2", cpu="2"),
        gated_pod("a/3", cpu="2"),
        gated_pod("a/4", cpu="1"),
        other,
    ]
    snapshot = snapshot_of(quota("a/q", {"cpu": "3"}, {"cpu": "0"}, AAQ_QUOTA), *pods)
    results = try_ungate_all(snapshot, "a", NOW)
    assert [result.verdict for result in results] == ["gated", "released", "gated", "released"]


def recount(store, counter=None, now=NOW):
    """Return the recount of the store's only quota."""
    counter = counter or QuotaCounter()
    (result,) = counter(store.snapshot(), now).recounts.values()
    return result


def test_a_pod_stuck_terminating_stops_counting_with_no_event():
    terminating = pod("a/p", "n")
    terminating["metadata"] |= {"deletionTimestamp": NOW.isoformat(), "deletionGracePeriodSeconds": 30}
    store = store_of(quota("a/q", {"pods": "5", "count/pods": "5", "secrets": "1"}), terminating)
    counter = QuotaCounter()
    assert recount(store, counter).used == {"pods": 1000, "count/pods": 1000}
    assert recount(store, counter, NOW + timedelta(seconds=31)).used == {"pods": 0, "count/pods": 1000}


def test_an_incomplete_recount_says_why_and_reports_no_disagreement():
    settings = manifest("AAQ", "aaq", spec={"configuration": {"sidecarEvaluators": [{"name": "s"}]}})
    store = store_of(quota("a/q", {"cpu": "5"}, {"cpu": "4"}, AAQ_QUOTA), pod("a/p"), settings)
    assert "1 sidecar calculator that Ullage can't reach" in recount(store).incomplete_because[0]
    assert not recount(store).differs(LimitUsage("cpu", 4000, 5000))
    assert recount(store, QuotaCounter([StubCalculator({}, match=False)], sidecars=1)).differs(
        LimitUsage("cpu", 4000, 5000)
    )
    store.set_sync_status(POD, SyncStatus(SyncState.CURRENT, namespace="b"))
    assert recount(store).used is None


def test_a_pod_event_charges_only_that_pod():
    quotas = [quota(f"n{number % 4}/q{number}", {"cpu": "1"}) for number in range(20)]
    pods = [pod(f"n{number % 4}/p{number}") for number in range(20)]
    store = store_of(*quotas, *pods)
    counter = QuotaCounter()
    counter(store.snapshot(), NOW)
    store.put(POD, [decoded(pod("n1/new")), decoded(pod("unlimited/p"))])
    counter(store.snapshot(), NOW)
    assert counter.pods_charged == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from([None, 5]), st.booleans())))
def test_incremental_recounts_equal_recounts_from_scratch(changes):
    scoped = quota("a/scoped", {}, kind=AAQ_QUOTA) | {"spec": {"hard": {"cpu": "9"}, "scopes": ["Terminating"]}}
    store = store_of(quota("a/q", {"cpu": "9", "pods": "9"}), scoped)
    counter = QuotaCounter()
    for name, cores, deadline, has_gate in changes:
        if cores:
            build = gated_pod if has_gate else pod
            store.put(POD, [decoded(build(f"a/{name}", cpu=str(cores), activeDeadlineSeconds=deadline))])
        else:
            store.remove(POD, "a", str(name))
        assert counter(store.snapshot(), NOW).recounts == QuotaCounter()(store.snapshot(), NOW).recounts


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (quota("b/q", {"limits.nvidia.com/gpu": "1"}), "limits nothing"),
        (quota("a/q", {"cpu": "1"}, kind=AAQ_QUOTA), "AAQ does not gate the pods of a"),
        (quota("b/q", {"cpu/vmi": "1"}, kind=AAQ_QUOTA), "counted but not enforced"),
        (quota("b/q", {}, kind=AAQ_QUOTA) | {"spec": {"scopes": ["BestEffort"]}}, "gate ignores this quota's scopes"),
        (manifest(AAQ_CLUSTER_QUOTA, "wide"), "allowApplicationAwareClusterResourceQuota is off"),
    ],
)
def test_a_misconfigured_quota_gets_one_warning(document, expected):
    (warning,) = quota_warnings(decoded(document), snapshot_of(namespace("a")))
    assert expected in warning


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
