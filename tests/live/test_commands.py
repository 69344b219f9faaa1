"""The three commands, on the real API server, scheduler and controllers."""

import random

from tests.live.plane import eventually
from tests.manifests import GI, container, katalyst_offer, manifest, node, pod, quota, sidecar, throttle
from ullage.katalyst.kinds import CUSTOM_NODE_RESOURCE
from ullage.throttle.kinds import CLUSTER_THROTTLE, THROTTLE


def test_nodes(plane, install, ullage):
    install(CUSTOM_NODE_RESOURCE)
    plane.create(node("m", more={"nvidia.com/gpu": "2"}), node("n"), katalyst_offer("n", "4k", "5Gi"))
    plane.create(pod("a/p", "m", cpu="1500m"), pod("b/q", "m"), pod("b/done", "m", status={"phase": "Succeeded"}))
    answer = ullage("nodes", "-n", "a", "-o", "json")
    rows = answer.rows("nodes")
    assert (answer.status, answer.json["not_evaluated"]) == (0, [])
    assert rows["m"]["free"] == {"cpu": 1.5, "memory": 6 * GI, "pods": 108, "nvidia.com/gpu": 2}
    assert (rows["m"]["used"], rows["m"]["reclaimable"]) == (None, None)
    assert rows["n"]["reclaimable"]["offered"] == {"cpu": 4, "memory": 5 * GI}
    assert "metrics-server is not installed" in answer.err


def test_quotas_show_what_the_controller_counted(plane, ullage):
    plane.create(quota("a/compute", {"requests.cpu": "2", "pods": "10"}))
    eventually(lambda: ullage("quotas", "-o", "json").rows("quotas")["compute"]["used"]["pods"] == 0)
    plane.create(pod("a/p", cpu="1500m"))
    row = eventually(lambda: (r := ullage("quotas", "-o", "json").rows("quotas")["compute"])["used"]["pods"] and r)
    assert (row["used"], row["hard"]) == ({"pods": 1, "requests.cpu": 1.5}, {"pods": 10, "requests.cpu": 2})


def test_throttles(plane, install, ullage):
    assert ullage("throttles") == (0, "", "ullage: throttles.schedule.k8s.everpeace.github.com is not installed\n")
    install(THROTTLE), install(CLUSTER_THROTTLE)
    plane.create(throttle("a/t", {"cpu": "2", "pods": 3}, {"cpu": "2", "pods": 1}), throttle("wide", {"memory": "1Gi"}))
    rows = ullage("throttles", "-o", "json").rows("throttles")
    assert (rows["a/t"]["threshold"], rows["a/t"]["used"]) == ({"cpu": 2, "pods": 3}, {"cpu": 2, "pods": 1})
    assert rows["/wide"]["threshold"] == {"memory": GI}


def test_a_cluster_that_is_down_is_a_failure_and_not_an_empty_answer(plane, ullage, tmp_path):
    config = plane.write_kubeconfig(tmp_path / "config", server="https://127.0.0.1:1")
    for command in ("nodes", "throttles", "quotas"):
        outcome = ullage(command, "--kubeconfig", config)
        assert outcome == (2, "", "ullage: can't reach the API server: connection refused (https://127.0.0.1:1)\n")


def random_pod(rng, key, on):
    def cpu():
        return f"{rng.randrange(1, 400_000)}u"

    inits = [rng.choice([container, sidecar])(f"i{n}", cpu=cpu()) for n in range(rng.randrange(4))]
    spec = {"containers": [container(f"c{n}", cpu=cpu()) for n in range(rng.randint(1, 3))], "initContainers": inits}
    status = {}
    match rng.randrange(5):
        case 0:
            spec["resources"] = {"requests": {"cpu": "3"}}
        case 1:
            spec["runtimeClassName"] = "sandboxed"
        case 2 | 3:
            actual = {"resources": {"requests": {"cpu": cpu()}}, "allocatedResources": {"cpu": cpu()}}
            status["containerStatuses"] = [{"name": "c0", **actual}]
            reason = rng.choice(["Deferred", "Infeasible"])
            status["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]
    return pod(key, on, status=status, **spec)


def test_free_room_is_to_the_millicore_what_the_scheduler_will_grant(plane, ullage):
    rng, names = random.Random(1), [f"n{number}" for number in range(12)]
    overhead = {"handler": "runsc", "overhead": {"podFixed": {"cpu": "123m"}}}
    plane.create(manifest("RuntimeClass", "sandboxed", apiVersion="node.k8s.io/v1", **overhead))
    for name in names:
        plane.create(node(name, cpu="16", labels={"name": name}))
        plane.create(*(random_pod(rng, f"a/{name}-{number}", name) for number in range(4)))
    rows = ullage("nodes", "-o", "json").rows("nodes")

    def verdict(name, extra):
        cpu = f"{round(rows[name]['free']['cpu'] * 1000) + extra}m"
        probe = pod(f"b/{name}-plus-{extra}", cpu=cpu, nodeSelector={"name": name})
        plane.create(probe)
        return eventually(lambda: plane.get(probe)["status"]["conditions"][0])

    for name in names:
        assert "1 Insufficient cpu" in verdict(name, 1)["message"]
        assert verdict(name, 0)["status"] == "True"
