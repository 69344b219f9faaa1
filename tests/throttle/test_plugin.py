"""kube-throttler's logic: verdicts, reservations, arguments, finding the throttler, warnings and counting."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import (
    NOW,
    container,
    decoded,
    namespace,
    pod,
    recorded_cases,
    scheduler_config,
    sidecar,
    snapshot_of,
    store_of,
    throttle,
    throttle_amount,
    unschedulable_pod,
)
from ullage.errors import UllageError
from ullage.model.assumptions import Assumptions, ThrottlerOverrides
from ullage.model.clock import parse_time
from ullage.sources.kinds import POD
from ullage.sources.statuses import write_statuses
from ullage.throttle.arguments import ThrottlerArguments, decode_arguments
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.kinds import THROTTLE
from ullage.throttle.plugin import KubeThrottler, PreFilterCode
from ullage.throttle.selection import throttler_amount
from ullage.throttle.threshold import threshold_timeline
from ullage.throttle.usage import ThrottleCounter

ARGUMENTS = ThrottlerArguments("kube-throttler", "default-scheduler")
INVALID = {"podSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}


def selecting(**labels):
    return [{"podSelector": {"matchLabels": labels}}]


def verdicts(plugin, document):
    return [check.verdict for check in plugin.pre_filter(decoded(document)).checks]


def recorded_status(result, calculated_at):
    """Return the ThrottleStatus for one throttle's expected result in a recorded case."""
    status = {
        "used": result["used"],
        "throttled": result["throttled"],
        "calculatedThreshold": {"threshold": result["threshold"], "calculatedAt": calculated_at},
    }
    return decoded(throttle("a/t", {}) | {"status": status}).status


@pytest.mark.parametrize("case", recorded_cases("throttler"))
def test_results_agree_with_those_recorded_from_kube_throttler(case):
    arguments = decode_arguments(case["args"])
    expected = case["expect"]
    store = store_of(*case["objects"])
    overrides = ThrottlerOverrides(arguments.name, arguments.target_scheduler_name)
    write_statuses(store, parse_time(case["now"]), Assumptions(overrides))
    snapshot = store.snapshot()

    statuses = {record.key: record.status for record in snapshot.throttles}
    for key, result in expected["throttles"].items():
        if "used" in result:
            ours = statuses[key]
            theirs = recorded_status(result, case["now"])
            assert (ours.used, ours.threshold, ours.throttled) == (theirs.used, theirs.threshold, theirs.throttled)
            assert all(text.startswith(start) for text, start in zip(ours.messages, result["messages"], strict=True))

    if case["candidate"]:
        plugin = KubeThrottler(arguments, snapshot)
        for key in case.get("reserved", ()):
            plugin.reserve(snapshot.pods.get(*key.split("/")))
        decision = plugin.pre_filter(decoded(case["candidate"]))
        all_verdicts = {key: result["verdict"] for key, result in expected["throttles"].items()}
        selecting_verdicts = {key: verdict for key, verdict in all_verdicts.items() if verdict != "not-selected"}
        assert {check.throttle.key: check.verdict for check in decision.checks} == selecting_verdicts
        assert (decision.code, decision.reasons) == (expected["code"], expected.get("reasons", []))


def test_a_sidecar_counts_as_an_ordinary_init_container():
    record = decoded(pod("a/p", cpu="1", initContainers=[sidecar(cpu="2")], resources={"requests": {"cpu": "9"}}))
    assert (throttler_amount(record)["cpu"], record.requests["cpu"]) == (2000, 9000)


def test_each_verdict_comes_with_its_shortfall():
    limits = {"never": ("1", "0"), "active": ("3", "3"), "short": ("3", "1500m"), "fits": ("3", "1")}
    snapshot = snapshot_of(
        *(throttle(f"a/{name}", {"cpu": threshold}, {"cpu": used}) for name, (threshold, used) in limits.items())
    )
    decision = KubeThrottler(ARGUMENTS, snapshot).pre_filter(decoded(pod("a/p", cpu="2")))
    assert decision.reasons == [
        "throttle[pod-requests-exceeds-threshold]=a/never",
        "throttle[active]=a/active",
        "throttle[insufficient]=a/short",
    ]
    assert decision.event[0] == "ResourceRequestsExceedsThrottleThreshold"
    assert decision.event[1].endswith("thresholds: a/never")
    assert [[shortfall.short for shortfall in check.shortfalls] for check in decision.checks] == [
        [2000],
        [],
        [1000],
        [500],
    ]


def test_reserving_is_idempotent_and_a_fork_has_its_own_reservations():
    plugin = KubeThrottler(ARGUMENTS, snapshot_of(throttle("a/t", {"pods": 2}, {})))
    first = decoded(pod("a/first"))
    plugin.reserve(first)
    plugin.reserve(first)
    fork = plugin.fork()
    fork.reserve(decoded(pod("a/second")))
    assert (verdicts(plugin, pod("a/p")), verdicts(fork, pod("a/p"))) == (["not-throttled"], ["active"])
    fork.unreserve(first)
    fork.unreserve(first)
    assert verdicts(fork, pod("a/p")) == ["not-throttled"]


def test_a_reservation_lasts_until_a_status_counts_the_pod_or_the_pod_is_deleted():
    idle = throttle("a/t", {"cpu": "5"}, {}, terms=selecting(app="x"))
    counted = throttle("a/t", {"cpu": "5"}, {"cpu": "1"}, terms=selecting(app="x"))
    pending = pod("a/first", labels={"app": "x"})
    bound = pod("a/first", "n", labels={"app": "x"})
    relabelled = pod("a/first", "n", labels={"app": "y"})

    def cpu_used_after(*snapshots):
        plugin = KubeThrottler(ARGUMENTS, snapshot_of(idle))
        plugin.reserve(decoded(pending))
        for documents in snapshots:
            plugin.observe(snapshot_of(*documents))
        (check,) = plugin.pre_filter(decoded(pod("a/p", cpu="5", labels={"app": "x"}))).checks
        return sum(shortfall.used for shortfall in check.shortfalls)

    assert cpu_used_after([counted, pending], [counted, bound]) == 1000
    assert cpu_used_after([idle, bound]) == 1000
    assert cpu_used_after([idle, bound], [counted, bound]) == 1000
    assert cpu_used_after([idle, bound], [idle]) == 0
    assert cpu_used_after([idle, relabelled]) == 0


def test_an_invalid_selector_or_a_missing_namespace_is_an_error():
    cluster_throttle = throttle("wide", {}, terms=[{"namespaceSelector": {"matchLabels": {"tier": "gold"}}}])
    for document, kind in ((throttle("a/t", {}, terms=[INVALID]), "Throttle"), (cluster_throttle, "ClusterThrottle")):
        plugin = KubeThrottler(ARGUMENTS, snapshot_of(document))
        assert plugin.pre_filter(decoded(pod("a/p"))).code is PreFilterCode.ERROR
        with pytest.raises(UllageError, match=f"Failed to reserve pod=a/p in {kind}Controller"):
            plugin.reserve(decoded(pod("a/p")))


def test_a_relabelled_namespace_is_no_reason_to_retry():
    assert KubeThrottler.retry_on == {"Node", "Pod", "Throttle", "ClusterThrottle"}


def test_arguments_and_their_defaults(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 6)
    written = {"name": "n", "targetSchedulerName": "s", "numKeyMutex": -1, "unknown": []}
    assert decode_arguments(written) == ThrottlerArguments("n", "s", "", timedelta(seconds=15), 6, 6)
    written |= {"reconcileTemporaryThresholdInterval": 2 * 10**9, "controllerThrediness": -1, "kubeconfig": "k"}
    assert decode_arguments(written) == ThrottlerArguments("n", "s", "k", timedelta(seconds=2), -1, 6)


@pytest.mark.parametrize(
    ("written", "error"),
    [
        ({}, "^Name must not be empty"),
        ({"name": "n"}, "^TargetSchedulerName must not be empty"),
        ({"reconcileTemporaryThresholdInterval": "15s"}, "^Failed to decode into kube-throttler PluginConfig"),
    ],
)
def test_invalid_arguments_give_the_errors_of_kube_throttler(written, error):
    with pytest.raises(UllageError, match=error):
        decode_arguments(written)


CONFIG = scheduler_config("kube-throttler/config", name="kube-throttler", targetSchedulerName="second")
RUNNING = [pod("a/x", "n"), pod("a/y", "n"), pod("a/z", "n", schedulerName="other")]


@pytest.mark.parametrize(
    ("documents", "overrides", "target", "assumed"),
    [
        ([CONFIG], ThrottlerOverrides(), "second", False),
        ([CONFIG], ThrottlerOverrides(scheduler="mine"), "mine", False),
        (
            [unschedulable_pod("a/p", "throttle[active]=a/t.", schedulerName="holder")],
            ThrottlerOverrides(),
            "holder",
            True,
        ),
        (RUNNING, ThrottlerOverrides(), "default-scheduler", True),
        (RUNNING[1:], ThrottlerOverrides("kube-throttler"), "other", True),
    ],
)
def test_the_target_scheduler_is_found_or_assumed(documents, overrides, target, assumed):
    audit = ThrottleAudit(snapshot_of(throttle("a/t", {}, {"pods": 2}), *documents), NOW, overrides)
    assert audit.throttlers["kube-throttler"].arguments.target_scheduler_name == target
    assert bool(audit.assumptions) == assumed


def test_a_config_map_keeps_only_its_profiles_and_their_errors_are_reported():
    assert "hunter2" not in repr(decoded(CONFIG))
    (error,) = ThrottleAudit(snapshot_of(scheduler_config("k/c", name="n")), NOW).assumptions
    assert error == "the scheduler of ConfigMap k/c can't start: TargetSchedulerName must not be empty"


def override(begin, end="", **threshold):
    return {"begin": begin, "end": end, "threshold": throttle_amount(**threshold)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"terms": []}, "selects nothing"),
        ({"terms": selecting(app="typo")}, "selects no pod at present"),
        (
            {"terms": [INVALID]},
            "invalid pod selector, so any pod that is tested against it stays pending: a In needs values",
        ),
        ({"terms": [{"namespaceSelector": INVALID["podSelector"]}]}, "that term never matches"),
        ({"throttler": "other"}, "no throttler named 'other'"),
        ({"overrides": [override("2026-02-01", cpu="2")]}, "override ignored: index 0: Failed to parse Begin"),
        ({"overrides": [override("2026-02-01T00:00:00Z", "2026-01-01T00:00:00Z")]}, "ends before it begins"),
        ({"overrides": [override("2026-02-01T00:00:00Z", pods=1)]}, "leaves cpu unlimited from 2026-02-01 00:00"),
    ],
)
def test_a_misconfigured_throttle_gets_one_warning(options, expected):
    document = throttle("wide", {"cpu": "1"}, **options)
    snapshot = snapshot_of(document, namespace("a"), pod("a/p", "n"))
    audit = ThrottleAudit(snapshot, NOW, ThrottlerOverrides("kube-throttler", "default-scheduler"))
    (warning,) = audit.warnings(decoded(document))
    assert expected in warning


def test_the_timeline_has_only_the_times_at_which_the_threshold_changes():
    at_hour = "2026-01-15T{}:00:00Z".format
    overrides = [
        override(at_hour(13), at_hour(15), cpu="2"),
        override(at_hour(14), at_hour(16), cpu="3"),
        override(at_hour(10), at_hour(11)),
    ]
    changes = threshold_timeline(decoded(throttle("a/t", {"cpu": "1"}, overrides=overrides)), NOW)
    assert [(time.hour, threshold["cpu"]) for time, threshold in changes] == [(13, 2000), (15, 3000), (16, 1000)]


def test_a_pod_event_recounts_only_the_throttles_that_select_the_pod():
    apps = [str(number) for number in range(50)]
    throttles = [throttle(f"{scope}t{app}", {}, terms=selecting(app=app)) for app in apps for scope in ("a/", "")]
    pods = [pod(f"a/p{app}", "n", labels={"app": app}) for app in apps]
    store = store_of(*throttles, *pods)
    counter = ThrottleCounter()
    assert counter.update(store.snapshot()) == 100
    store.put(POD, [decoded(pod("a/new", "n", labels={"app": "7"})), decoded(pod("a/unselected", "n"))])
    store.put(THROTTLE, [decoded(throttle("a/t0", {}, {"pods": 1}, terms=selecting(app="0")))])
    assert counter.update(store.snapshot()) == 2


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.integers(0, 2), st.sampled_from("xy"))))
def test_incremental_counts_equal_counts_from_scratch(changes):
    store = store_of(throttle("wide", {}, terms=[{"namespaceSelector": {"matchLabels": {"tier": "x"}}}]))
    counter = ThrottleCounter()
    for action, namespace_name, number, label in changes:
        documents = [
            pod(f"{namespace_name}/{number}", "n", labels={"app": label}, containers=[container(cpu=str(number))]),
            namespace(namespace_name, tier=label),
            throttle(f"{namespace_name}/t", {}, terms=selecting(app=label)),
        ]
        if action < len(documents):
            store.put(documents[action]["kind"], [decoded(documents[action])])
        else:
            store.remove(POD, namespace_name, str(number))
        snapshot = store.snapshot()
        counter.update(snapshot)
        from_scratch = ThrottleCounter()
        from_scratch.update(snapshot)
        for record in snapshot.throttles:
            assert counter.recount(record, "default-scheduler") == from_scratch.recount(record, "default-scheduler")
