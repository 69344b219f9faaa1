from tests.manifests import NOW, node, pod, quota, refused, snapshot_of, throttle
from ullage.headroom.rooms import node_rooms
from ullage.quota.status import quota_states
from ullage.throttle.status import throttle_states
from ullage.triage.findings import findings


def found(*documents):
    snapshot = snapshot_of(*documents)
    answers = (node_rooms(snapshot), snapshot.unbound.values(), throttle_states(snapshot, NOW), quota_states(snapshot))
    return [f"{finding.subject}: {finding.summary}" for finding in findings(*answers, ())]


def replica(name, message):
    made = refused(
        f"a/{name}", f"0/9 nodes are available: {message}. preemption: no", labels={"pod-template-hash": "5d"}
    )
    made["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web-5d", "controller": True}]
    return made


def test_a_healthy_cluster_needs_no_attention():
    assert found(node("n"), pod("a/p", "n"), quota("a/q", {"pods": "9"}, {"pods": "1"})) == []


def test_one_line_for_a_workload_with_the_shortage_first():
    pods = [replica(name, "2 Insufficient cpu, 7 node(s) had untolerated taint(s)") for name in "xyz"]
    assert found(*pods) == ["a/web: 3 pods pending: 2 Insufficient cpu, 7 node(s) had untolerated taint(s)"]


def test_a_pod_that_can_never_fit_is_told_from_one_that_waits():
    pods = [replica("x", "throttle[active]=a/t"), replica("y", "throttle[pod-requests-exceeds-threshold]=a/t")]
    assert found(*pods, throttle("a/t", {"cpu": "2"}, {"cpu": "2"})) == [
        "a/t: throttle: 1 pod can never fit its threshold",
        "a/t: throttle holds 1 pod: cpu 2 of 2",
    ]


def test_a_held_pod_is_not_lost_where_its_throttle_cannot_be_seen():
    assert found(replica("x", "clusterthrottle[active]=/t")) == ["a/web: 1 pod pending: clusterthrottle[active]=/t"]


def test_the_worst_comes_first():
    documents = [
        node("m"),
        pod("a/p", "m", cpu="5"),
        node("n", ready="False"),
        quota("a/q", {"pods": "1"}, {"pods": "1"}),
    ]
    assert found(*documents) == ["a/q: quota full: pods 1 of 1", "n: not ready: False", "m: cpu over-committed by 1"]
