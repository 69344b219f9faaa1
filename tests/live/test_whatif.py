"""Each is predicted first; then the change is made, and the real scheduler and controllers must agree."""

import time

import pytest

from tests.live.plane import eventually
from tests.live.test_fixes import pods
from tests.manifests import affinity_terms, deployment, manifest, quota, required_affinity, spread, workload, zoned_node
from ullage.triage.scheduler_message import scheduler_message


@pytest.fixture
def predict(ullage, gateway, kubelet, plane):
    """No what-if may send a write, or move any object's version."""

    def versions():
        paths = "/api/v1/nodes", "/api/v1/pods", "/apis/apps/v1/deployments", "/api/v1/resourcequotas"
        return [item["metadata"]["resourceVersion"] for path in paths for item in plane.call("GET", path)["items"]]

    def at_rest():
        before = versions()
        time.sleep(0.7)
        return versions() == before and before

    def predict(*options):
        before = eventually(at_rest)
        answer = ullage("whatif", *options, "-o", "json")
        assert (answer.status < 2, versions(), gateway.writes) == (True, before, [])
        return answer.json

    return predict


def settled(plane, bound, waiting):
    def probe():
        found = pods(plane)
        assert (sum(bool(pod.node) for pod in found), sum(bool(scheduler_message(pod)) for pod in found)) == (
            bound,
            waiting,
        )
        return found

    return eventually(probe)


def test_copies_that_fit(plane, predict, dump):
    plane.create(
        zoned_node("m", "a", cpu="7"),
        zoned_node("n", "b", cpu="4"),
        zoned_node("o", "b", cpu="1"),
        deployment("a/old", 1),
    )
    settled(plane, 1, 0)
    rules = {"cpu": "900m", "topologySpreadConstraints": spread("topology.kubernetes.io/zone")}
    copies = predict("--max-copies", dump(deployment("a/web", 1, **rules)))["copies"]
    plane.create(deployment("a/web", copies + 2, **rules))
    assert copies == 11 and settled(plane, 1 + copies, 2)


def test_a_drain_that_strands_a_pod(plane, predict):
    plane.create(
        zoned_node("m"),
        zoned_node("n"),
        deployment("a/shy", 2, affinity=required_affinity("podAntiAffinity", affinity_terms("shy"))),
    )
    plane.create(deployment("a/web", 2, cpu="500m"), workload("DaemonSet", "a/log", 0, cpu="100m"))
    evicted = [pod for pod in settled(plane, 6, 0) if pod.node == "m" and pod.workload != "log"]
    answer = predict("--drain=m")
    assert {row["pod"] for row in answer["placed"] + answer["unplaced"]} == {pod.key for pod in evicted}
    plane.patch(zoned_node("m"), {"spec": {"unschedulable": True}})
    for pod in evicted:
        eviction = manifest("Eviction", pod.key, apiVersion="policy/v1")
        plane.call("POST", f"/api/v1/namespaces/a/pods/{pod.name}/eviction", eviction)
    (stranded,) = (pod for pod in settled(plane, 5, 1) if not pod.node)
    assert [(row["workload"], row["summary"]) for row in answer["unplaced"]] == [("a/shy", scheduler_message(stranded))]


def test_a_quota_that_stops_a_scale_up(plane, predict):
    limit, web = quota("a/q", {"requests.cpu": "3500m"}), deployment("a/web", 1)
    plane.create(zoned_node("n", cpu="9"), limit, web)
    eventually(lambda: plane.get(limit)["status"]["used"]["requests.cpu"] == "1")
    answer = predict("--scale=Deployment/a/web=5")
    plane.patch(web, {"spec": {"replicas": 5}})
    settled(plane, 1 + len(answer["placed"]), 0)
    assert len(answer["unplaced"]) == 2
    eventually(lambda: answer["unplaced"][0]["summary"] in str(plane.call("GET", "/api/v1/namespaces/a/events")))


def test_added_nodes_bring_their_daemons_and_no_fewer_would_do(plane, predict):
    plane.create(zoned_node("n"), workload("DaemonSet", "a/log", 0))
    settled(plane, 1, 0)
    plane.create(web := deployment("a/web", 10))
    settled(plane, 4, 7)
    needed = predict("--add-nodes=n=auto")["nodes_added"]
    assert needed == 3
    for added in range(1, needed + 1):
        # A real node is not ready until its daemons are there; here the others stand back instead.
        plane.patch(web, {"spec": {"replicas": 3 * added}})
        settled(plane, 4 * added, 0)
        plane.create(zoned_node(f"new-{added}"))
        settled(plane, 4 * added + 1, 0)
        plane.patch(web, {"spec": {"replicas": 10}})
        short = max(0, 7 - 3 * added)
        settled(plane, 1 + added + 10 - short, short)
