"""A workload with fewer running pods than it wants is a finding, unless that is part of its ordinary life."""

import pytest

from tests.manifests import container, deployment, manifest, node, pod, quota, workload
from tests.triage.reports import AT_NOW, ago, condition, created, event, job, starting_pod, triage


def daemon_set(minutes=30, pods=0):
    status = {"desiredNumberScheduled": 2, "currentNumberScheduled": pods}
    return created(workload("DaemonSet", "a/logs", 0), minutes) | {"status": status}


def running(name, owner="StatefulSet/db", **status):
    limited = [container(limits={"memory": "256Mi"}, cpu="1")]
    return created(pod(f"a/{name}", "n", containers=limited, status=status), 300, owner)


def restarted(times, minutes, reason="OOMKilled", state=None, exit_code=137):
    last_state = {"terminated": {"reason": reason, "exitCode": exit_code, "finishedAt": ago(minutes)}}
    statuses = [{"name": "app", "restartCount": times, "lastState": last_state, "state": state or {}}]
    return running("db-0", containerStatuses=statuses)


def evicted(name, minutes, owner="StatefulSet/db"):
    disrupted = [condition("DisruptionTarget", "True", "TerminationByKubelet", minutes=minutes)]
    return running(name, owner, phase="Failed", reason="Evicted", message="low on memory", conditions=disrupted)


def test_a_daemon_set_without_pods_is_a_finding_though_nothing_says_why(why):
    assert triage(node("n"), daemon_set()) == [
        "critical a/logs: 2 pods missing: DaemonSet logs has 0 of 2 pods;"
        " no recent event says why; check that its controller is running"
    ]
    status, (row,) = why("a/logs", node("n"), daemon_set())
    assert (status, row["schedulable"]) == (3, None)
    assert "the files hold no events" in row["cause"]


def test_a_refusal_is_worked_out_from_the_template_when_there_is_no_event():
    findings = triage(node("n"), daemon_set(), quota("a/q", {"pods": "0"}, {"pods": "0"}))
    assert findings == ["critical a/logs: 2 pods refused: quota q: pods 1 is over the whole limit of 0"]


def test_a_deployment_and_its_replica_set_are_one_finding():
    replica_set = created(workload("ReplicaSet", "a/web-1", 2), owner="Deployment/web")
    (finding,) = triage(node("n"), created(deployment("a/web", 2)), replica_set)
    assert finding.startswith("critical a/web: 2 pods missing")


def test_a_suspended_job_is_a_warning_and_has_an_answer(why):
    held = created(job("a/report", suspend=True))
    cause = "it is suspended; set its spec.suspend to false to let it run"
    assert triage(node("n"), held) == [f"warning a/report: 2 pods waiting: {cause}"]
    status, (row,) = why("a/report", node("n"), held)
    assert (status, row["state"], row["cause"], row["replicas"]) == (1, "held", cause, 2)


ORDINARY = {
    "a new DaemonSet": [daemon_set(minutes=1)],
    "a DaemonSet after a node joined": [daemon_set(pods=1), created(node("m"), 1)],
    "a status that lags": [created(workload("StatefulSet", "a/db", 1)), running("db-0")],
    "a StatefulSet that starts in order": [
        created(workload("StatefulSet", "a/db", 3)),
        running("db-0", conditions=[condition("Ready", "False", minutes=4)]),
    ],
    "a finished Job": [created(job("a/j", status={"conditions": [condition("Complete", "True")]}))],
    "a Job whose last pod has just succeeded": [created(job("a/j", 1)), running("j-1", "Job/j", phase="Succeeded")],
    "a Job that has given up an index": [
        created(job("a/j", status={"active": 1, "failedIndexes": "0"})) | {"spec": {"completions": 2, "parallelism": 2}}
    ],
    "a new pod that crashes until its database is up": [
        created(restarted(2, 0, "Error", {"waiting": {"reason": "CrashLoopBackOff"}}), minutes=1)
    ],
    "a failed Job": [
        created(job("a/j", status={"conditions": [condition("Failed", "True")]})),
        evicted("j-1", 5, "Job/j"),
        evicted("j-2", 5, "Job/j"),
    ],
    "a suspended CronJob": [created(manifest("cronjobs.batch", "a/nightly", spec={"suspend": True}))],
    "a new pod": [starting_pod("a/web", minutes=1)],
    "one kill": [restarted(1, minutes=5)],
    "old kills": [restarted(9, minutes=200)],
    "restarts long ago": [restarted(9, 30, "Completed", exit_code=0)],
    "a pod that has only just got its node": [created(pod("a/web", "n", status={"phase": "Pending"}), minutes=5)],
    "one eviction": [evicted("db-0", 5)],
    "old evictions": [evicted("db-0", 200), evicted("db-1", 200)],
    "a resize just deferred": [running("db-0", conditions=[condition("PodResizePending", "True", "Deferred", "", 1)])],
}


@pytest.mark.parametrize("documents", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_life_is_no_finding(documents):
    assert triage(node("n"), *documents) == []


FAILING = {
    "warning a/db: 1 pod: container app was killed for memory (OOMKilled; its limit is 256Mi), and has restarted 4 times": [  # noqa: E501
        restarted(4, minutes=5)
    ],
    "critical a/db: 1 pod: container app crashed with exit code 137, and has restarted 6 times": [
        restarted(6, 1, "Error", {"waiting": {"reason": "CrashLoopBackOff"}})
    ],
    "warning a/db: 1 pod: container app crashed with exit code 137, and has restarted 80 times": [
        restarted(80, 1, "Error")
    ],
    "critical a/db: 1 pod: container app stopped with exit code 0 (its command ended, or a probe stopped it), and has restarted 3 times": [  # noqa: E501
        restarted(3, 1, "Completed", {"waiting": {"reason": "CrashLoopBackOff"}}, exit_code=0)
    ],
    "warning a/db: 2 pods: evicted from n: low on memory": [evicted("db-0", 5), evicted("db-1", 9)],
    "warning a/db: 1 pod: its resize is infeasible on n: too big": [
        running("db-0", conditions=[condition("PodResizePending", "True", "Infeasible", "too big")])
    ],
    "warning a/db: 1 pod: its resize is deferred until n has room": [running("db-0", resize="Deferred")],
    "warning a/db: 1 pod: running but not ready: app is unready": [
        running("db-0", conditions=[condition("Ready", "False", message="app is unready")])
    ],
}


@pytest.mark.parametrize(("finding", "pods"), FAILING.items(), ids=range(len(FAILING)))
def test_triage_and_why_agree_on_pods_that_fail(why, finding, pods):
    assert triage(node("n"), *pods) == [finding]
    _, rows = why("a/db", node("n"), *pods)
    assert len(rows) == len(pods)
    assert all(row["state"] == "failing" and finding.endswith(row["cause"]) and row["evidence"] for row in rows)


def test_a_pod_that_its_kubelet_ignores_is_a_finding(why):
    ignored = running("db-0", phase="Pending")
    cause = "it is on n, whose kubelet has not started it"
    assert triage(node("n"), ignored) == [f"warning a/db: 1 pod: {cause}"]
    _, (row,) = why("a/db", node("n"), ignored)
    assert row["cause"] == cause


def test_a_pod_that_waits_for_its_init_containers_says_so():
    (finding,) = triage(node("n"), starting_pod("a/web", "PodInitializing"))
    assert finding.endswith("not started: its init containers have not finished (PodInitializing)")


def test_a_terminating_pod_that_holds_up_its_replacement_is_named(ullage, dump):
    old = running("logs-1", "DaemonSet/logs")
    old["metadata"]["deletionTimestamp"] = ago(20)
    headline, *_ = ullage("why", "a/logs", "--from", dump(node("n"), daemon_set(), old), *AT_NOW).out.splitlines()
    assert headline == (
        "DaemonSet a/logs: 2 pods, for 20m: DaemonSet logs has 0 of 2 pods;"
        " its controller may be waiting for logs-1 to finish terminating"
    )


def test_the_headline_tells_a_waiting_pod_from_the_pod_that_owns_it(ullage, dump):
    executor = created(pod("a/executor", cpu="9"), owner="Pod/driver")
    printed = ullage("why", "a/executor", "--from", dump(node("n"), pod("a/driver", "n"), executor), *AT_NOW)
    assert printed.out.startswith("Pod a/driver: 1 pod that it owns (executor), for 30m: cpu")


def test_a_node_that_evicts_several_workloads_is_one_finding():
    pods = [evicted(f"{app}-{number}", 5, f"StatefulSet/{app}") for app in ("db", "web") for number in range(2)]
    assert triage(node("n"), *pods) == ["warning a/db +1: 4 pods: evicted from n: low on memory"]


def test_the_unready_pods_of_a_lost_node_add_no_finding():
    unready = running("db-0", conditions=[condition("Ready", "False")])
    assert triage(node("n", ready="False"), unready) == ["critical n: not ready: False"]


def test_a_scheduler_that_is_down_is_one_finding():
    pods = [created(pod(f"team-{number}/web"), minutes=3 + number % 9) for number in range(201)]
    assert triage(node("n"), *pods) == [
        "critical team-0/web +200: 201 pods of 201 workloads waiting:"
        " default-scheduler has made no attempt at scheduling; check that it is running"
    ]


@pytest.mark.parametrize("subject", ["a/shop-web-5d", "a/shop-web", "a/shop", "Store/a/shop", "rs/a/shop-web-5d"])
def test_any_owner_can_be_named(why, subject):
    owners = [
        created(deployment("a/shop-web", 1), owner="Store/shop"),
        created(workload("ReplicaSet", "a/shop-web-5d", 1), owner="Deployment/shop-web"),
    ]
    waiting = created(pod("a/shop-web-5d-x", cpu="9"), owner="ReplicaSet/shop-web-5d")
    status, rows = why(subject, node("n"), *owners, waiting, pod("a/other", cpu="9"))
    assert (status, [row["pod"] for row in rows]) == (1, ["a/shop-web-5d-x"])


def test_an_owner_is_found_through_kinds_that_are_not_watched(why):
    revision = created(manifest("Revision", "a/v1"), owner="Configuration/config")
    configuration = created(manifest("Configuration", "a/config"), owner="App/shop")
    status, rows = why("a/shop", node("n"), revision, configuration, created(pod("a/x", cpu="9"), owner="Revision/v1"))
    assert (status, [row["pod"] for row in rows]) == (1, ["a/x"])


def test_an_operator_s_resource_without_pods_quotes_its_operator(why):
    status, (row,) = why("a/etl", event("SparkApplication/a/etl", "SubmissionFailed", "no such image", "spark"))
    assert (status, row["cause"]) == (3, "it has no pods; SubmissionFailed: no such image")


def test_a_cron_job_is_explained_by_its_jobs_or_by_its_suspension(why):
    status, (row,) = why("a/nightly", created(job("a/nightly-1", suspend=True), owner="CronJob/nightly"))
    assert (status, row["pod"]) == (1, "a/nightly-1")
    status, (row,) = why("a/nightly", manifest("cronjobs.batch", "a/nightly", spec={"suspend": True}))
    assert (status, row["state"]) == (1, "held")


def test_a_workload_that_needs_no_pods_is_an_answer_and_not_an_error(ullage, dump):
    failed = job("a/j", status={"conditions": [condition("Failed", "True", message="too many retries")]})
    source = "--from", dump(failed, deployment("a/idle", 0)), *AT_NOW
    for name, words in (("a/j", "it has failed: too many retries"), ("a/idle", "it wants none")):
        result = ullage("why", name, *source)
        assert result.status == 0
        assert words in result.err
    assert ullage("why", "a/nothing", *source).status == 2
