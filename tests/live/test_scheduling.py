"""The engine against the real kube-scheduler."""

import os
import random
import time
from collections import Counter
from datetime import timedelta

import pytest

from tests.live import random_clusters
from tests.live.plane import PACKER, PACKING, collection, eventually
from tests.manifests import NOW, decoded, node, pod, store_of
from ullage.model.assumptions import Assumptions
from ullage.sources.kinds import POD
from ullage.triage.explainer import Explainer
from ullage.triage.scheduler_message import scheduler_message

ROUNDS = int(os.environ.get("DIFFERENTIAL_ROUNDS", "5"))
PODS_A_ROUND = 50


def settled(plane, made):
    """Once it is bound, or has failed with no hope of preemption."""
    patience = time.monotonic() + 4

    def outcome():
        stored = decoded(plane.get(made))
        if stored.nominated_node and not stored.node and time.monotonic() > patience:
            # A victim that had shunned the pod doesn't wake it by leaving; it would be retried after five minutes.
            binding = {"metadata": {"name": stored.name}, "target": {"name": stored.nominated_node}}
            plane.attempt("POST", f"{collection(made)}/{stored.name}/binding", binding)
        return stored if stored.node or (scheduler_message(stored) and not stored.nominated_node) else None

    return eventually(outcome)


def pod_keys(plane):
    return {decoded(item | {"kind": "Pod"}).key for item in plane.call("GET", "/api/v1/pods")["items"]}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_pods_fare_as_predicted(plane, seed, record_property):
    chance, outcomes = random.Random(seed), Counter()
    objects = [*random_clusters.priority_classes(), *random_clusters.cluster(chance)]
    plane.create(*objects)
    namespaces = [item | {"kind": "Namespace"} for item in plane.call("GET", "/api/v1/namespaces")["items"]]
    store = store_of(*map(plane.get, objects), *namespaces)
    time.sleep(1)  # The scheduler's caches give no sign of having caught up.
    for number in range(PODS_A_ROUND):
        made = random_clusters.pod(chance, f"p{seed}-{number}")
        fresh, snapshot = decoded(plane.call("POST", collection(made), made)), store.snapshot()
        assumptions = Assumptions(packing=PACKING if fresh.spec.scheduler == PACKER else None, schedulers=[PACKER])
        predicted, real = Explainer(snapshot, NOW, assumptions).explain_pod(fresh), settled(plane, made)
        attempt, preemption = predicted.nodes.result, predicted.nodes.preemption
        if not real.node:
            assert (predicted.summary, (preemption and preemption.choices) or ()) == (scheduler_message(real), ()), made
            outcomes["pending"] += 1
            plane.delete(made)
            continue
        victims = {one.key for one in snapshot.pods} - pod_keys(plane)
        if victims:
            choices = {one.node: {victim.key for victim in one.victims} for one in preemption.choices}
            assert choices.get(real.node) == victims, (real.node, choices, made)
        else:
            assert real.node in [attempt.node_table.nodes[at].name for at in attempt.best], (predicted.summary, made)
        outcomes["preempted" if victims else "bound"] += 1
        for key in victims:
            store.remove(POD, *key.split("/"))
        status = {"phase": "Running", "startTime": (NOW + timedelta(seconds=number)).isoformat()}
        store.put(POD, [decoded(plane.patch(made, {"status": status}, "/status"))])
    record_property("outcomes", dict(outcomes))
    assert outcomes["bound"] and outcomes["pending"]


def test_a_nominated_pod_holds_its_room_against_its_equals(plane, ullage):
    plane.create(*random_clusters.priority_classes(), node("n", cpu="4"))
    plane.create(pod("a/victim", "n", cpu="2", terminationGracePeriodSeconds=600))
    plane.create(first := pod("a/first", cpu="3", priorityClassName="mid"))
    eventually(lambda: plane.get(first)["status"]["nominatedNodeName"])
    plane.create(second := pod("a/second", cpu="2", priorityClassName="polite"), third := pod("a/third", cpu="500m"))
    assert settled(plane, second).node == "n"
    message = scheduler_message(settled(plane, third))
    rows = {row["pod"]: row for row in ullage("why", "-o", "json").json["pods"]}
    assert (rows["a/third"]["summary"], rows["a/first"]["preemption"]["under_way"]) == (message, ["a/victim"])
