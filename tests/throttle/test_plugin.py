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
    recorded,
    refused,
    scheduler_config,
    sidecar,
    snapshot_of,
    store_of,
    throttle,
    throttle_amount,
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


@pytest.mark.parametrize("case", recorded("throttler"))
def test_the_recorded_cases(case):
    def status_of(wanted):
        status = {"used": wanted["used"], "throttled": wanted["throttled"]}
        status["calculatedThreshold"] = {"threshold": wanted["threshold"], "calculatedAt": case["now"]}
        return decoded(throttle("a/t", {}) | {"status": status}).status

    arguments, store, expect = decode_arguments(case["args"]), store_of(*case["objects"]), case["expect"]
    write_statuses(
        store, parse_time(case["now"]), Assumptions(ThrottlerOverrides(arguments.name, arguments.target_scheduler_name))
    )
    snapshot = store.snapshot()
    statuses = {found.key: found.status for found in snapshot.throttles}
    for key, wanted in expect["throttles"].items():
        if "used" in wanted:
            ours, theirs = statuses[key], status_of(wanted)
            assert (ours.used, ours.threshold, ours.throttled) == (theirs.used, theirs.threshold, theirs.throttled)
            assert all(text.startswith(start) for text, start in zip(ours.messages, wanted["messages"], strict=True))
    if case["candidate"]:
        plugin = KubeThrottler(arguments, snapshot)
        for key in case.get("reserved", ()):
            plugin.reserve(snapshot.pods.get(*key.split("/")))
        decision = plugin.pre_filter(decoded(case["candidate"]))
        selected = {key: one["verdict"] for key, one in expect["throttles"].items() if one["verdict"] != "not-selected"}
        assert {check.throttle.key: check.verdict for check in decision.checks} == selected
        assert (decision.code, decision.reasons) == (expect["code"], expect.get("reasons", []))


def test_a_sidecar_weighs_as_a_plain_init_container():
    made = decoded(pod("a/p", cpu="1", initContainers=[sidecar(cpu="2")], resources={"requests": {"cpu": "9"}}))
    assert (throttler_amount(made)["cpu"], made.requests["cpu"]) == (2000, 9000)


def test_the_four_verdicts_and_how_short_each_is():
    limits = {"never": ("1", "0"), "active": ("3", "3"), "short": ("3", "1500m"), "fits": ("3", "1")}
    snapshot = snapshot_of(
        *(throttle(f"a/{name}", {"cpu": most}, {"cpu": used}) for name, (most, used) in limits.items())
    )
    decision = KubeThrottler(ARGUMENTS, snapshot).pre_filter(decoded(pod("a/p", cpu="2")))
    assert decision.reasons == [
        "throttle[pod-requests-exceeds-threshold]=a/never",
        "throttle[active]=a/active",
        "throttle[insufficient]=a/short",
    ]
    assert decision.event[0] == "ResourceRequestsExceedsThrottleThreshold"
    assert decision.event[1].endswith("thresholds: a/never")
    assert [[entry.short for entry in check.shortfalls] for check in decision.checks] == [[2000], [], [1000], [500]]


def test_reserving_is_idempotent_and_a_fork_keeps_its_own():
    plugin, first = KubeThrottler(ARGUMENTS, snapshot_of(throttle("a/t", {"pods": 2}, {}))), decoded(pod("a/first"))
    plugin.reserve(first), plugin.reserve(first)
    fork = plugin.fork()
    fork.reserve(decoded(pod("a/second")))
    assert (verdicts(plugin, pod("a/p")), verdicts(fork, pod("a/p"))) == (["not-throttled"], ["active"])
    fork.unreserve(first), fork.unreserve(first)
    assert verdicts(fork, pod("a/p")) == ["not-throttled"]


def test_a_reservation_lasts_until_a_status_counts_the_pod_or_it_goes():
    def after(*steps):
        plugin = KubeThrottler(ARGUMENTS, snapshot_of(idle))
        plugin.reserve(decoded(pod("a/first", labels={"app": "x"})))
        for documents in steps:
            plugin.observe(snapshot_of(*documents))
        (check,) = plugin.pre_filter(decoded(pod("a/p", cpu="5", labels={"app": "x"}))).checks
        return sum(entry.used for entry in check.shortfalls)

    idle, counted = (throttle("a/t", {"cpu": "5"}, used, terms=selecting(app="x")) for used in ({}, {"cpu": "1"}))
    bound = pod("a/first", "n", labels={"app": "x"})
    assert after([counted, pod("a/first", labels={"app": "x"})], [counted, bound]) == 1000
    assert after([idle, bound]) == after([idle, bound], [counted, bound]) == 1000
    assert after([idle, bound], [idle]) == after([idle, pod("a/first", "n", labels={"app": "y"})]) == 0


def test_an_invalid_selector_or_a_missing_namespace_is_an_error():
    wide = throttle("wide", {}, terms=[{"namespaceSelector": {"matchLabels": {"tier": "gold"}}}])
    for found, kind in ((throttle("a/t", {}, terms=[INVALID]), "Throttle"), (wide, "ClusterThrottle")):
        plugin = KubeThrottler(ARGUMENTS, snapshot_of(found))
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
def test_wrong_arguments(written, error):
    with pytest.raises(UllageError, match=error):
        decode_arguments(written)


CONFIG = scheduler_config("kube-throttler/config", name="kube-throttler", targetSchedulerName="second")
RUNNING = [pod("a/x", "n"), pod("a/y", "n"), pod("a/z", "n", schedulerName="other")]


@pytest.mark.parametrize(
    ("documents", "said", "target", "assumed"),
    [
        ([CONFIG], ThrottlerOverrides(), "second", False),
        ([CONFIG], ThrottlerOverrides(scheduler="mine"), "mine", False),
        ([refused("a/p", "throttle[active]=a/t.", schedulerName="holder")], ThrottlerOverrides(), "holder", True),
        (RUNNING, ThrottlerOverrides(), "default-scheduler", True),
        (RUNNING[1:], ThrottlerOverrides("kube-throttler"), "other", True),
    ],
)
def test_finding_the_throttler(documents, said, target, assumed):
    audit = ThrottleAudit(snapshot_of(throttle("a/t", {}, {"pods": 2}), *documents), NOW, said)
    assert (audit.throttlers["kube-throttler"].arguments.target_scheduler_name, bool(audit.assumptions)) == (
        target,
        assumed,
    )


def test_nothing_else_of_a_config_map_is_kept_and_its_errors_are_told():
    assert "hunter2" not in repr(decoded(CONFIG))
    (error,) = ThrottleAudit(snapshot_of(scheduler_config("k/c", name="n")), NOW).assumptions
    assert error == "the scheduler of ConfigMap k/c can't start: TargetSchedulerName must not be empty"


def override(begin, end="", **threshold):
    return {"begin": begin, "end": end, "threshold": throttle_amount(**threshold)}


@pytest.mark.parametrize(
    ("parts", "warning"),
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
def test_traps(parts, warning):
    made = throttle("wide", {"cpu": "1"}, **parts)
    audit = ThrottleAudit(
        snapshot_of(made, namespace("a"), pod("a/p", "n")),
        NOW,
        ThrottlerOverrides("kube-throttler", "default-scheduler"),
    )
    (found,) = audit.warnings(decoded(made))
    assert warning in found


def test_the_timeline_has_only_the_moments_that_change_something():
    day = "2026-01-15T{}:00:00Z".format
    overrides = [override(day(13), day(15), cpu="2"), override(day(14), day(16), cpu="3"), override(day(10), day(11))]
    changes = threshold_timeline(decoded(throttle("a/t", {"cpu": "1"}, overrides=overrides)), NOW)
    assert [(moment.hour, threshold["cpu"]) for moment, threshold in changes] == [(13, 2000), (15, 3000), (16, 1000)]


def test_a_pod_event_recounts_only_what_selects_the_pod():
    throttles = [throttle(f"{scope}t{n}", {}, terms=selecting(app=str(n))) for n in range(50) for scope in ("a/", "")]
    store, counter = (
        store_of(*throttles, *(pod(f"a/p{n}", "n", labels={"app": str(n)}) for n in range(50))),
        ThrottleCounter(),
    )
    assert counter.update(store.snapshot()) == 100
    store.put(POD, [decoded(pod("a/new", "n", labels={"app": "7"})), decoded(pod("a/unselected", "n"))])
    store.put(THROTTLE, [decoded(throttle("a/t0", {}, {"pods": 1}, terms=selecting(app="0")))])
    assert counter.update(store.snapshot()) == 2


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.integers(0, 2), st.sampled_from("xy"))))
def test_running_counts_equal_fresh_ones(changes):
    wide = throttle("wide", {}, terms=[{"namespaceSelector": {"matchLabels": {"tier": "x"}}}])
    store, counter = store_of(wide), ThrottleCounter()
    for kind, space, number, label in changes:
        made = [
            pod(f"{space}/{number}", "n", labels={"app": label}, containers=[container(cpu=str(number))]),
            namespace(space, tier=label),
            throttle(f"{space}/t", {}, terms=selecting(app=label)),
        ]
        if kind < len(made):
            store.put(made[kind]["kind"], [decoded(made[kind])])
        else:
            store.remove(POD, space, str(number))
        counter.update(snapshot := store.snapshot())
        (fresh := ThrottleCounter()).update(snapshot)
        for found in snapshot.throttles:
            assert counter.recount(found, "default-scheduler") == fresh.recount(found, "default-scheduler")
