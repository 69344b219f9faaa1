"""Each kind of fix is pasted into a shell, and the real scheduler and controllers must then place every pod."""

import os
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from tests.live import programs
from tests.live.plane import eventually
from tests.manifests import (
    affinity_terms,
    container,
    decoded,
    deployment,
    manifest,
    node_selector_for,
    pod,
    quota,
    required_affinity,
    spread,
    taint,
    throttle,
    throttle_amount,
    workload,
    zoned_node,
)
from ullage.framework.kubectl import shell_script
from ullage.model import clock
from ullage.quota.kinds import AAQ_QUOTA
from ullage.throttle.kinds import THROTTLE
from ullage.triage.scheduler_message import scheduler_message

ZONE, GPU = "topology.kubernetes.io/zone", "example.com/gpu"
TAINTED = zoned_node("n", taints=[taint("team", "x")])
SLOW = {"key": "slow", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 7}


def pods(plane):
    return [decoded(item | {"kind": "Pod"}) for item in plane.call("GET", "/api/v1/namespaces/a/pods")["items"]]


@pytest.fixture
def paste(tmp_path):
    def paste(fix):
        path = f"{Path(programs.find('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
        settings = os.environ | {"PATH": path, "HOME": str(tmp_path)}
        words = ["sh", "-c", shell_script([tuple(command) for command in fix["commands"]])]
        done = subprocess.run(words, cwd=tmp_path, env=settings, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr

    return paste


@pytest.fixture
def fix_for(ullage):
    def fix_for(words):
        def found():
            rows = ullage("why", "--prometheus=none", "-o", "json").json["pods"]
            assert all(row["reported"] or row["admission"]["message"] for row in rows)
            fixes = {fix["summary"]: fix for row in rows for fix in row["fixes"]}
            assert words in fixes
            return fixes[words]

        return eventually(found)

    return fix_for


def case(summary, objects, running, restarts=0):
    return pytest.param(summary, objects, running, restarts, id=f"{objects[-1]['kind']}: {summary}")


@pytest.mark.parametrize(
    ("summary", "objects", "running", "restarts"),
    [
        case("lower the cpu request from 6 to 4", [zoned_node("n"), deployment("a/web", 1, cpu="6")], 1),
        case(
            "lower the cpu request from 1.5 to 1.3",
            [zoned_node("n"), deployment("a/web", 3, {"type": "Recreate"}, cpu="1500m")],
            3,
            2,
        ),
        case("lower the cpu request from 1.5 to 500m", [zoned_node("n"), deployment("a/web", 3, cpu="1500m")], 3, 2),
        case(
            "lower the memory request from 10Gi to 8Gi",
            [zoned_node("n"), workload("DaemonSet", "a/web", 1, memory="10Gi")],
            1,
        ),
        case(
            "lower the cpu request from 3 to 1", [zoned_node("n"), workload("StatefulSet", "a/web", 2, cpu="3")], 2, 1
        ),
        case("lower the cpu request from 6 to 4", [zoned_node("n"), pod("a/web", cpu="6")], 1),
        case("lower the cpu request from 5 to 2", [zoned_node("n"), workload("Job", "a/web", 2, cpu="5")], 2),
        case(
            "lower the gpu request from 4 to 2",
            [zoned_node("n", more={GPU: "2"}), deployment("a/web", 1, containers=[container(limits={GPU: "4"})])],
            1,
        ),
        case("tolerate team=x:NoSchedule", [TAINTED, deployment("a/web", 2, tolerations=[SLOW])], 2),
        case("tolerate team=x:NoSchedule", [TAINTED, workload("ReplicaSet", "a/web", 2)], 2),
        case("tolerate team=x:NoSchedule", [TAINTED, pod("a/web")], 1),
        case("drop the node selector disk=ssd", [zoned_node("n"), pod("a/web", nodeSelector={"disk": "ssd"})], 1),
        case(
            "drop the node selector disk=ssd",
            [zoned_node("n"), workload("Job", "a/web", 1, nodeSelector={"disk": "ssd"})],
            1,
        ),
        case(
            "tolerate team=x:NoSchedule, and drop the node selector disk=ssd",
            [TAINTED, deployment("a/web", 1, nodeSelector={"disk": "ssd"})],
            1,
        ),
        case(
            f"make its node affinity for {ZONE} a preference",
            [
                zoned_node("n"),
                deployment("a/web", 1, affinity=required_affinity("nodeAffinity", node_selector_for(ZONE, "In", "z"))),
            ],
            1,
        ),
        case(
            "make its anti-affinity by hostname a preference, and let its rollout have 2 pods unavailable",
            [
                *map(zoned_node, "mno"),
                deployment("a/web", 4, affinity=required_affinity("podAntiAffinity", affinity_terms("web"))),
            ],
            4,
            3,
        ),
        case(
            "make its pod affinity by hostname a preference",
            [zoned_node("n"), deployment("a/web", 1, affinity=required_affinity("podAffinity", affinity_terms("db")))],
            1,
        ),
        case(
            "make its spread by zone a preference",
            [zoned_node("n"), deployment("a/web", 2, topologySpreadConstraints=spread(ZONE, minDomains=2))],
            2,
            1,
        ),
        case(
            "set nodeTaintsPolicy: Honor on its spread by zone",
            [
                zoned_node("m", "b", taints=[taint("node-role.kubernetes.io/control-plane")]),
                zoned_node("n"),
                deployment("a/web", 2, topologySpreadConstraints=spread(ZONE)),
            ],
            2,
            1,
        ),
        case(
            f"ask for {GPU}.shared instead of {GPU}",
            [
                zoned_node("n", more={f"{GPU}.shared": "2"}),
                deployment("a/web", 1, containers=[container(limits={GPU: "1"})]),
            ],
            1,
        ),
        case(
            "set what the quota requires on app (memory request 256Mi, cpu limit 1, memory limit 256Mi)",
            [
                zoned_node("n"),
                quota("a/q", {"limits.cpu": "4", "limits.memory": "4Gi"}, {"limits.cpu": "0", "limits.memory": "0"}),
                deployment("a/web", 2, containers=[container(cpu="1")]),
            ],
            2,
        ),
        case(
            "uncordon m, n",
            [*(zoned_node(name, unschedulable=True) for name in "mno"), deployment("a/web", 2, cpu="3")],
            2,
        ),
        case(
            "raise quota q: cpu from 1 to 3",
            [zoned_node("n"), quota("a/q", {"cpu": "1"}, {"cpu": "0"}), deployment("a/web", 3)],
            3,
        ),
    ],
)
def test_a_pasted_fix_frees_the_workload(plane, kubelet, fix_for, paste, summary, objects, running, restarts):
    plane.create(*objects)
    eventually(lambda: sum(one.phase == "Running" for one in pods(plane)) >= restarts)
    fix = fix_for(summary)
    before = {one.uid for one in pods(plane) if one.node}
    paste(fix)

    def done():
        for one in pods(plane):  # The scheduler would retry these only after five minutes; a new pod is tried at once.
            if "existing pods anti-affinity" in scheduler_message(one):
                plane.attempt("DELETE", f"/api/v1/namespaces/a/pods/{one.name}")
        # No garbage collector runs here to take the pod of a Job that was deleted.
        now = [one for one in pods(plane) if one.node or not (one.spec.node_selector and one.workload_ref[0] == "Job")]
        assert [one.phase for one in now] == ["Running"] * running, [
            (p.name, p.requests["cpu"], p.node, p.conditions) for p in now
        ]
        assert len(before - {one.uid for one in now}) == fix["restarts"] == restarts
        return now

    kept = {toleration.toleration_seconds for toleration in eventually(done)[0].spec.tolerations}
    assert (7 in kept) == ("'slow'" in str(objects))


def test_the_nodes_that_it_asks_for_are_enough_and_needed(plane, kubelet, fix_for):
    plane.create(zoned_node("n", labels={"pool": "p"}), workload("DaemonSet", "a/agent", 1, cpu="1500m"))
    eventually(lambda: [one.node for one in pods(plane)] == ["n"])
    plane.create(deployment("a/web", 7))
    assert fix_for("add 3 nodes like n (pool p, a)")["commands"] == []
    for name, waiting in (("x", 3), ("y", 1), ("z", 0)):
        # A new node is tainted until its daemons are there.
        plane.create(added := zoned_node(name, taints=[taint("node.kubernetes.io/disk-pressure")]))
        eventually(lambda name=name: name in [one.node for one in pods(plane)])
        plane.patch(added, {"spec": {"taints": None}})
        eventually(lambda waiting=waiting: sum(not one.node for one in pods(plane)) == waiting)


def test_a_rollout_that_is_stuck_on_its_own_old_pods(plane, kubelet, fix_for, paste):
    plane.create(zoned_node("n"), made := deployment("a/web", 2, cpu="2"))
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"] * 2)
    plane.patch(made, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    paste(fix := fix_for("let its rollout have 1 pod unavailable"))
    eventually(lambda: [(one.phase, one.labels["version"]) for one in pods(plane)] == [("Running", "2")] * 2)
    assert fix["restarts"] == 2


def test_a_revision_with_a_typo_is_rolled_back(plane, kubelet, fix_for, paste):
    plane.create(zoned_node("n"), made := deployment("a/web", 2))
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"] * 2)
    before = pods(plane)
    plane.patch(made, {"spec": {"template": {"spec": {"nodeSelector": {"pool": "typo"}}}}})
    paste(fix := fix_for("roll back to revision 1"))
    eventually(lambda: pods(plane) == before)
    assert fix["restarts"] == 0


def test_a_stateful_set_without_rolling_settings_takes_the_new_template(plane, kubelet, fix_for, paste):
    made = workload("StatefulSet", "a/web", 1, cpu="6")
    made["spec"]["updateStrategy"] = {"type": "RollingUpdate"}
    plane.create(zoned_node("n"), made)
    paste(fix_for("lower the cpu request from 6 to 4"))
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"])


def test_a_daemon_set_that_a_quota_refuses(plane, kubelet, fix_for, paste):
    plane.create(
        *map(zoned_node, "mno"), quota("a/q", {"pods": "1"}, {"pods": "0"}), workload("DaemonSet", "a/web", 1, cpu="3")
    )
    paste(fix_for("raise quota q: pods from 1 to 3"))
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"] * 3)


@pytest.mark.parametrize("summary", ["move a pod off m (a/{})", "give it the priority class system-node-critical"])
def test_a_daemon_set_gets_onto_its_full_node(plane, kubelet, fix_for, paste, summary):
    plane.create(zoned_node("m"), deployment("a/web", 1, cpu="3500m"))
    (in_the_way,) = eventually(lambda: [one for one in pods(plane) if one.phase == "Running"])
    plane.create(zoned_node("n", cpu="8"), workload("DaemonSet", "a/agent", 1))
    paste(fix_for(summary.format(in_the_way.name)))
    expected = [("agent", "m"), ("agent", "n"), ("web", "n")]
    eventually(lambda: sorted((one.workload, one.node) for one in pods(plane)) == expected)
    assert not plane.get(zoned_node("m"))["spec"].get("unschedulable")


def test_a_default_that_is_too_large_is_traced_to_its_limit_range_and_overridden(
    plane, kubelet, ullage, fix_for, paste
):
    defaults = manifest("LimitRange", "a/big", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "6"}}]})
    plane.create(zoned_node("n"), defaults, deployment("a/web", 1, containers=[container()]))
    fix = fix_for("lower the cpu request from 6 to 4")
    assert "sets no cpu request, and got 6 as the default of LimitRange a/big" in ullage("why", "a/web").out
    paste(fix)
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"])


def test_a_rollout_whose_replica_set_a_quota_refuses(plane, kubelet, fix_for, paste):
    count = "count/replicasets.apps"
    plane.create(zoned_node("n"), quota("a/q", {count: "1"}, {count: "0"}), made := deployment("a/web", 2))
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"] * 2)
    plane.patch(made, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    paste(fix := fix_for("raise quota q: replicasets.apps from 1 to 2"))
    eventually(lambda: [(one.phase, one.labels.get("version")) for one in pods(plane)] == [("Running", "2")] * 2)
    assert (fix["restarts"], fix["proved"]) == (2, True)


def test_a_stateful_set_whose_claims_a_quota_refuses(plane, kubelet, fix_for, paste):
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    made = workload("StatefulSet", "a/web", 2)
    made["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": disk}]
    # Only the count refuses the first claim. The size would refuse the second.
    hard = {"persistentvolumeclaims": "0", "requests.storage": "1Gi"}
    plane.create(zoned_node("n"), quota("a/q", hard, dict.fromkeys(hard, "0")), made)
    paste(fix_for("raise quota q: persistentvolumeclaims from 0 to 2 and storage from 1Gi to 2Gi"))
    for number in range(2):  # No volume controller runs here, so the test binds each claim.
        claim = manifest("PersistentVolumeClaim", f"a/data-web-{number}")
        eventually(lambda claim=claim: plane.get(claim))
        volume = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
        plane.create(manifest("PersistentVolume", f"v{number}", spec=volume))
        bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        plane.patch(claim, {"metadata": bound, "spec": {"volumeName": f"v{number}"}})
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"] * 2)


def test_nothing_is_deleted_that_could_not_be_made_again(plane, fix_for, paste, tmp_path):
    plane.create(zoned_node("n"), made := pod("a/web", nodeSelector={"disk": "ssd"}))
    fix = fix_for("drop the node selector disk=ssd")
    plane.create(quota("a/q", {"pods": "0"}, {"pods": "1"}))
    for _ in range(2):
        with pytest.raises(AssertionError):
            paste(fix)
    (backup,) = tmp_path.glob("pod-web-*.json")
    assert plane.get(made)["metadata"]["uid"] in backup.read_text()


def test_a_stateful_set_s_pod_that_outlived_its_template_is_replaced(plane, kubelet, fix_for, paste):
    plane.create(zoned_node("n"), made := workload("StatefulSet", "a/web", 2, nodeSelector={"disk": "typo"}))
    eventually(lambda: pods(plane))
    plane.patch(made, {"spec": {"template": {"spec": {"nodeSelector": None}}}})
    paste(fix_for("replace the pods that were made from an earlier template"))
    eventually(lambda: [one.phase for one in pods(plane)] == ["Running"] * 2)


@pytest.mark.parametrize("overridden", [False, True])
def test_a_throttle_is_raised_where_it_is_enforced(plane, install, ullage, paste, overridden):
    """No throttler runs here, so the test ends at the threshold that one would enforce."""
    install(THROTTLE)
    begin = (clock.now() - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    overrides = [{"begin": begin, "threshold": throttle_amount(cpu="1", pods=9)}] * overridden
    made = throttle("a/t", {"cpu": "1", "pods": 9}, {"cpu": "1", "pods": 1}, overrides)
    plane.create(zoned_node("n"), made, pod("a/web", cpu="1500m", schedulerName="second"))
    (row,) = ullage("why", "a/web", "--throttler-scheduler=second", "-o", "json").json["pods"]
    paste(row["fixes"][0])
    assert ullage("throttles", "-o", "json").rows("throttles")["a/t"]["threshold"] == {"cpu": 2.5, "pods": 9}
    assert plane.get(made)["spec"]["threshold"]["resourceRequests"]["cpu"] == ("1" if overridden else "2.5")


def test_an_application_aware_quota_is_raised(plane, install, ullage, paste):
    install(AAQ_QUOTA)
    made = quota("a/q", {"requests.cpu": "1"}, {"requests.cpu": "1"}, kind=AAQ_QUOTA)
    plane.create(zoned_node("n"), made, pod("a/web", schedulingGates=[{"name": "ApplicationAwareQuotaGate"}]))
    paste(ullage("why", "a/web", "-o", "json").json["pods"][0]["fixes"][0])
    assert plane.get(made)["spec"]["hard"] == {"requests.cpu": "2"}


def test_events_are_read_when_asked_for(plane, ullage):
    subject = {"kind": "Pod", "namespace": "a", "name": "web"}
    scaled = {
        "reason": "NotTriggerScaleUp",
        "message": "max size reached",
        "source": {"component": "cluster-autoscaler"},
    }
    plane.create(
        zoned_node("n"),
        pod("a/web", cpu="9"),
        manifest("Event", "a/e", involvedObject=subject, type="Normal", **scaled),
    )
    eventually(lambda: "FailedScheduling" in ullage("why", "a/web").out)
    assert "cluster-autoscaler  NotTriggerScaleUp  max size reached" in ullage("why", "a/web").out


def test_with_one_namespace_s_rights_the_scheduler_s_word_is_all_there_is(plane, grant, ullage):
    grant("*", namespace="a")
    plane.create(zoned_node("n"), pod("a/web", cpu="9"))
    eventually(lambda: pods(plane)[0].conditions)
    outcome = ullage("why", "a/web", "--context=limited", "-n", "a", "-o", "json")
    (row,) = outcome.json["pods"]
    assert (outcome.status, row["schedulable"], row["nodes"], row["summary"]) == (3, None, [], None)
    assert row["cause"] == "its scheduler says: 1 Insufficient cpu"
