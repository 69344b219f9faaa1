import pytest

from tests.manifests import (
    NOW,
    deployment,
    gated_namespace,
    manifest,
    node,
    pod,
    quota,
    snapshot_of,
    throttle,
    workload,
)
from ullage.quota.failed_creates import failed_creates
from ullage.quota.kinds import AAQ_QUOTA


@pytest.fixture
def why(ullage, dump):
    def why(cluster, *proposed):
        outcome = ullage("why", "--from", dump(*cluster), "--manifest", dump(*proposed, name="new"), "-o", "json")
        return outcome.status, outcome.json["pods"]

    return why


def replica(name, **more):
    made = pod(f"a/web-5d-{name}", "n", labels={"app": "web", "pod-template-hash": "5d"}, **more)
    made["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web-5d", "controller": True}]
    return made


def test_without_nodes_a_manifest_that_passes_is_not_known_to_fit(why):
    status, (row,) = why([quota("a/q", {"cpu": "3"}), throttle("a/t", {"cpu": "3"})], deployment("a/web", 3))
    assert (status, row["schedulable"], row["admission"]["verdict"]) == (3, None, "admitted")
    assert (row["throttles"], row["passing"]) == ({"a/t": "not-throttled"}, 3)


@pytest.mark.parametrize(("replicas", "expected"), [(4, (0, True, 4, ["n"])), (5, (1, False, 4, []))])
def test_every_replica_needs_a_node(why, replicas, expected):
    status, (row,) = why([node("n")], deployment("a/web", replicas))
    assert (status, row["schedulable"], row["passing"], row["best"]) == expected


def test_a_daemon_set_needs_room_on_each_of_its_nodes(why):
    status, (row,) = why([node("m"), node("n"), pod("a/p", "n", cpu="4")], workload("DaemonSet", "a/agent", 1))
    assert (status, row["passing"], row["replicas"]) == (1, 1, 2)


def test_with_no_room_to_surge_an_unseen_change_might_hang(why):
    status, (row,) = why([node("n"), replica("x", cpu="3")], deployment("a/web", 1, cpu="3"))
    assert (status, "starts a rollout" in row["not_evaluated"][0]) == (3, True)


@pytest.mark.parametrize(
    ("cluster", "admission", "throttles"),
    [
        ([quota("a/q", {"cpu": "2500m"})], "forbidden", {}),
        ([gated_namespace("a"), quota("a/q", {"cpu": "2500m"}, kind=AAQ_QUOTA)], "gated", {}),
        ([throttle("a/t", {"cpu": "2500m"})], "admitted", {"a/t": "insufficient"}),
    ],
)
def test_every_replica_is_judged(why, cluster, admission, throttles):
    status, (row,) = why(cluster, deployment("a/web", 5))
    assert (status, row["schedulable"], row["passing"], row["replicas"]) == (1, False, 2, 5)
    assert (row["admission"]["verdict"], row["throttles"]) == (admission, throttles)
    assert (row["admission"]["shortfalls"] or row["throttle_shortfalls"]["a/t"])["cpu"]["short"] == 0.5


@pytest.mark.parametrize("limit", [quota("a/q", {"cpu": "2"}), throttle("a/t", {"cpu": "2"})])
def test_a_rollout_replaces_its_own_pods_and_needs_room_to_surge(why, limit):
    cluster = [limit, replica("x"), replica("y")]
    _, (same,) = why(cluster, deployment("a/web", 2))
    assert (same["passing"], "0 of its 1 surge pod fit" in same["caveats"][1]) == (2, True)
    _, (larger,) = why(cluster, deployment("a/web", 2, {"type": "Recreate"}, cpu="1500m"))
    assert (larger["passing"], len(larger["caveats"])) == (1, 1)


def test_a_rollout_with_no_room_to_surge_and_none_to_stop_cannot_start(why):
    cluster = [quota("a/q", {"cpu": "3"}), *map(replica, "xyz")]
    status, (stuck,) = why(cluster, deployment("a/web", 3, cpu="900m"))
    assert (status, stuck["passing"], "can't start" in stuck["caveats"][0]) == (1, 0, True)
    status, (moving,) = why(cluster, deployment("a/web", 3, {"rollingUpdate": {"maxUnavailable": 1}}, cpu="900m"))
    assert (status, moving["passing"]) == (3, 3)


def test_a_manifest_without_replicas_keeps_the_present_number(why):
    _, (row,) = why([quota("a/q", {"cpu": "6"}), *map(replica, "wxyz")], deployment("a/web", None, cpu="2"))
    assert (row["passing"], row["replicas"]) == (3, 4)


def test_only_the_same_kind_and_name_is_replaced(why):
    cluster, job = [quota("a/q", {"cpu": "1"}), replica("x")], deployment("a/web", 1) | {"kind": "Job"}
    assert [row["admission"]["verdict"] for row in why(cluster, job, replica("x"))[1]] == ["forbidden", "admitted"]


def test_a_hold_does_not_hide_a_later_refusal(why):
    _, (row,) = why([quota("a/q", {"cpu": "3"}), throttle("a/t", {"cpu": "1"})], deployment("a/web", 5))
    assert (row["passing"], row["admission"]["verdict"], row["throttles"]) == (1, "forbidden", {"a/t": "active"})


def test_the_manifest_s_own_limits_apply_and_its_namespace_keeps_its_labels(why):
    cluster = [gated_namespace("a"), quota("a/q", {"cpu": "1"}, kind=AAQ_QUOTA)]
    raised = quota("a/q", {"cpu": "2"}, kind=AAQ_QUOTA)
    _, (row,) = why(cluster, manifest("Namespace", "a"), raised, deployment("a/web", 3))
    assert (row["admission"]["verdict"], row["passing"]) == ("gated", 2)


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (pod("typo/p"), 'namespaces "typo" not found'),
        (pod("a/p", priorityClassName="typo"), "no PriorityClass with name typo was found"),
    ],
)
def test_what_a_pod_names_must_exist(why, made, message):
    _, (row,) = why([manifest("Namespace", "a"), manifest("PriorityClass", "high")], made)
    assert row["admission"]["message"] == message


@pytest.mark.parametrize(
    ("cluster", "doubt"),
    [
        ([], "unknown scheduler second"),
        ([throttle("a/t", {"pods": 0})], "its scheduler, second, does not run the throttler"),
    ],
)
def test_what_might_stop_it_and_is_not_evaluated_is_named(why, cluster, doubt):
    _, (row,) = why(cluster, deployment("a/web", 1, schedulerName="second"))
    assert doubt in row["not_evaluated"][0]


def test_a_dump_without_pods_does_not_dispute_a_status(ullage, dump):
    path = dump(quota("a/q", {"cpu": "3"}, {"cpu": "2"}), throttle("a/t", {"cpu": "3"}, {"cpu": "2"}))
    assert all("0 incomplete" in ullage(command, "--from", path).out for command in ("quotas", "throttles"))


def test_objects_that_fit_alone_but_not_together(why):
    status, rows = why([quota("a/q", {"pods": "1"})], pod("a/x"), pod("a/y"))
    assert (status, [row["admission"]["verdict"] for row in rows]) == (1, ["admitted", "admitted"])
    assert [bool(row["crowded_out"]) for row in rows] == [False, True]


def test_a_cron_job_s_parallelism_and_a_namespace_that_comes_with_the_manifest(why):
    job = {"spec": {"parallelism": 9, "completions": 2, "template": {"spec": pod("p")["spec"]}}}
    cron = manifest("CronJob", "new/nightly", apiVersion="batch/v1", spec={"jobTemplate": job})
    wide = throttle("wide", {"pods": 1}, terms=[{"namespaceSelector": {"matchLabels": {"tier": "gold"}}}])
    _, (unknown,) = why([wide], cron)
    assert "the labels of new are not known" in unknown["not_evaluated"][0]
    _, (row,) = why([wide], manifest("Namespace", "new", {"tier": "gold"}), cron)
    assert (row["replicas"], row["passing"], row["throttles"]) == (2, 1, {"/wide": "insufficient"})


def test_a_pod_of_another_scheduler_is_not_checked(ullage, dump):
    path = dump(throttle("a/t", {"pods": 0}), pod("a/p"))
    rows = ullage("why", "a/p", "--from", path, "--throttler-scheduler", "second", "-o", "json").json["pods"]
    assert rows[0]["throttles"] == {}


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (deployment("a/web", 10**9), "new, item 1: Deployment web: the number of pods must be from 0 to 150,000"),
        (deployment("a/web", 1, cpu="1 core"), "Deployment web: cpu: '1 core' is not a quantity"),
        (manifest("Job", "a/j", apiVersion="batch/v1", spec={}), "it has no pod template"),
    ],
)
def test_a_bad_manifest(ullage, dump, made, message):
    outcome = ullage("why", "--demo", "--manifest", dump(made, name="new"))
    assert (outcome.status, message in outcome.err) == (2, True)


def test_by_a_workload_s_name(ullage):
    assert ullage("why", "api", "-n", "shop", "--demo").out.startswith("Deployment shop/api: 14 pods, for 23m")
    assert len(ullage("why", "shop/api", "--demo", "-o", "json").json["pods"]) == 14
    assert ullage("why", "shop/typo", "--demo") == (
        2,
        "",
        "ullage: there is no pod or workload shop/typo; `ullage why` without a name lists the pending ones\n",
    )


def test_an_event_counts_only_while_it_is_recent_and_pods_are_lacking():
    def refused(replicas, seen="11:55"):
        message = (
            '(combined from similar events): create Pod s-0 in StatefulSet s failed error: pods "s-0" is forbidden: no'
        )
        subject = {"kind": "StatefulSet", "name": "s"}
        event = manifest("Event", "a/e", reason="FailedCreate", message=message, involvedObject=subject)
        workload = manifest("StatefulSet", "a/s", spec={"replicas": 1}, status={"replicas": replicas})
        snapshot = snapshot_of(event | {"lastTimestamp": f"2026-01-15T{seen}:00Z"}, workload)
        return [(one.key, one.message) for one in failed_creates(snapshot, NOW)]

    assert (refused(0), refused(1), refused(0, "11:00")) == ([("a/s", "no")], [], [])


def test_the_headline_of_a_single_pod_is_in_the_singular(ullage, dump):
    release = dump(deployment("a/web", 1), name="release.json")
    assert "1 of 1 pod passes: " in ullage("why", "--manifest", release, "--from", dump(node("n"))).out
