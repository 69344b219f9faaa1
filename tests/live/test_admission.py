"""Random pods, scopes and LimitRanges, judged by the real API server and quota controller and by us."""

import os
import random
import re
from collections import Counter
from functools import partial

import pytest

from tests.live.plane import collection, eventually
from tests.manifests import container, decoded, deployment, manifest, namespace, pod, quota, scheduler_config, throttle
from ullage.model import clock
from ullage.model.snapshot import Index, Snapshot
from ullage.quota.admission import NamespaceAdmission
from ullage.quota.audit import QuotaCounter
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.kinds import LIMIT_RANGE, POD, PRIORITY_CLASS, RUNTIME_CLASS
from ullage.throttle.kinds import THROTTLE

ROUNDS = int(os.environ.get("DIFFERENTIAL_ROUNDS", "25"))
SIZES = {
    "cpu": ["0", "50m", "0.25", "500m", "1", "1500m", "2"],
    "memory": ["0", "64Mi", "100M", "0.25Gi", "500e6", "1Gi", "1500Mi"],
    "ephemeral-storage": ["1Gi", "2G", "5Gi"],
}
HARD = {
    **{f"{prefix}cpu": ["2", "4500m", "12"] for prefix in ("", "requests.", "limits.")},
    **{f"{prefix}memory": ["2Gi", "5G", "12Gi"] for prefix in ("", "requests.", "limits.")},
    **{key: ["4Gi", "12G"] for key in ("requests.ephemeral-storage", "limits.ephemeral-storage")},
    **{key: ["3", "9"] for key in ("pods", "count/pods", "requests.example.com/device")},
    "hugepages-2Mi": ["6Mi"],
}
SCOPES = [
    *({"scopeName": name, "operator": "Exists"} for name in ("Terminating", "NotTerminating", "NotBestEffort")),
    *({"scopeName": name, "operator": "Exists"} for name in ("BestEffort", "CrossNamespacePodAffinity")),
    *({"scopeName": "PriorityClass", "operator": operator} for operator in ("Exists", "DoesNotExist")),
    *({"scopeName": "PriorityClass", "operator": operator, "values": ["high"]} for operator in ("In", "NotIn")),
]
INPUTS = [POD, RESOURCE_QUOTA, LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS]


def ascending(rng, resource, count):
    return sorted(rng.choices(SIZES[resource], k=count), key=SIZES[resource].index)


def random_container(rng, name, fullness):
    requests, limits = {}, {}
    for resource in SIZES:
        for side, size in zip((requests, limits), ascending(rng, resource, 2), strict=True):
            if rng.random() < (0.2 if resource == "ephemeral-storage" else fullness):
                side[resource] = size
    if rng.random() < 0.15:
        limits |= {"example.com/device": "2"} | ({"hugepages-2Mi": "4Mi"} if "memory" in limits else {})
    return container(name, limits, **requests)


def random_pod(rng, key):
    fullness = rng.choice([0, 0.6, 1, 1])
    containers = [random_container(rng, f"c{n}", fullness) for n in range(rng.randint(1, 2))]
    inits = [random_container(rng, f"i{n}", fullness) for n in range(rng.choice([0, 0, 1, 2]))]
    term = {"topologyKey": "zone", **rng.choice([{}, {"namespaces": ["b"]}, {"namespaceSelector": {}}])}
    extras = {
        "activeDeadlineSeconds": 600,
        "priorityClassName": rng.choice(["high", "low"]),
        "runtimeClassName": "heavy",
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "resources": rng.choice([{"requests": {"cpu": "2"}}, {"limits": {"cpu": "1500m", "memory": "2Gi"}}]),
    }
    inits = [one | ({"restartPolicy": "Always"} if rng.random() < 0.5 else {}) for one in inits]
    chosen = {name: value for name, value in extras.items() if rng.random() < (0.1 if name == "resources" else 0.3)}
    return pod(key, containers=containers, initContainers=inits, **chosen)


def random_quota(rng, key):
    scopes = rng.sample(SCOPES, rng.choice([0, 0, 1, 1, 2]))
    spec = {"hard": {name: rng.choice(HARD[name]) for name in rng.sample(sorted(HARD), rng.randint(1, 4))}}
    if scopes and scopes[0]["scopeName"] == "BestEffort":
        return manifest("ResourceQuota", key, spec={"hard": {"pods": "2"}, "scopes": ["BestEffort"]})
    return manifest(
        "ResourceQuota", key, spec=spec | ({"scopeSelector": {"matchExpressions": scopes}} if scopes else {})
    )


def random_limit_range(rng, key):
    entries = []
    for kind in rng.sample(["Container", "Pod"], rng.randint(1, 2)):
        entry = {"type": kind}
        for resource in ("cpu", "memory"):
            for name, size in zip(
                ("min", "defaultRequest", "default", "max"), ascending(rng, resource, 4), strict=True
            ):
                if rng.random() < (0.15 if name in ("min", "max") else 0.6 * (kind == "Container")):
                    entry.setdefault(name, {})[resource] = size
        entries.append(entry | ({"maxLimitRequestRatio": {"cpu": "2.5"}} if rng.random() < 0.15 else {}))
    return manifest("LimitRange", key, spec={"limits": entries})


def parts(message):
    """The server lists a LimitRange's complaints in no fixed order."""
    return set(re.split(r", (?=minimum|maximum|cpu max|spec\.)", message.removeprefix("[").removesuffix("]")))


def with_quotas(snapshot, space, quotas):
    return Snapshot({**snapshot.objects, RESOURCE_QUOTA: Index({space: {one.name: one for one in quotas}})})


@pytest.fixture
def classes(plane):
    version = {"apiVersion": "scheduling.k8s.io/v1"}
    overhead = {"handler": "vm", "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}}
    made = [
        manifest("PriorityClass", "high", value=9, **version),
        manifest("PriorityClass", "low", value=1, **version),
        manifest("RuntimeClass", "heavy", apiVersion="node.k8s.io/v1", **overhead),
    ]
    plane.create(*made)
    yield made
    for one in made:
        plane.delete(one)


@pytest.mark.timeout(3600)
def test_the_same_verdict_message_and_usage_as_the_server(plane, classes):
    rng, seen = random.Random(3), Counter()

    def settled(space):
        snapshot = Cluster(Access()).load(INPUTS)
        recounts = QuotaCounter()(snapshot, clock.now()).recounts
        for found in snapshot.index(RESOURCE_QUOTA).group(space).values():
            assert found.used == recounts[found.identity].used
        return snapshot

    def agreed_verdict(space, made):
        snapshot = settled(space)
        # The server tries its quotas in any order.
        alone = [with_quotas(snapshot, space, [one]) for one in snapshot.index(RESOURCE_QUOTA).group(space).values()]
        ours = [NamespaceAdmission(one, space, clock.now()).create(decoded(made)) for one in (snapshot, *alone)]
        reply = plane.attempt("POST", f"{collection(made)}?dryRun=All", made)
        assert (ours[0].verdict == "admitted") == reply.ok, (made, ours[0].refusal, reply.text)
        if reply.ok:
            assert ours[0].pod.requests == decoded(reply.json()).requests
            return "admitted"
        message = re.sub(r'^\w+ "\w+" is \w+: ', "", reply.json()["message"])
        assert parts(message) in [parts(one.refusal.message) for one in ours if one.refusal], made
        return re.search("exceeded|failed|imum|ratio|Invalid", message)[0]

    def create_valid(make, key):
        while not plane.attempt("POST", collection(made := make(rng, key)), made).ok:
            pass

    for number in range(ROUNDS):
        space = f"random-{number}"
        plane.create(namespace(space))
        plane.patch(classes[1], {"globalDefault": number % 3 == 0})
        for name in "qr"[: rng.randint(1, 2)]:
            create_valid(random_quota, f"{space}/{name}")
        if rng.random() < 0.6:
            create_valid(random_limit_range, f"{space}/bounds")
        for at in range(12):
            made = random_pod(rng, f"{space}/p{at}")
            # The server's admission reads caches, which may trail its lists for a moment.
            seen[verdict := eventually(partial(agreed_verdict, space, made))] += 1
            if verdict == "admitted":
                plane.create(made)
                if rng.random() < 0.2:
                    plane.patch(made, {"status": {"phase": "Succeeded"}}, "/status")
        eventually(partial(settled, space))
        for plural in ("pods", "resourcequotas", "limitranges"):
            plane.call("DELETE", f"/api/v1/namespaces/{space}/{plural}")
    assert len(seen) == 6, seen


def test_workloads_that_a_quota_refuses_are_found_and_then_forgotten(plane, ullage):
    def refused():
        return {
            row["pod"]: row["admission"]["message"]
            for row in ullage("why", "-o", "json").json["pods"]
            if row["state"] != "held"  # As the Job is, once it is suspended.
        }

    limit, web = quota("a/q", {"limits.cpu": "1"}), deployment("a/web", 2)
    plane.create(limit)
    eventually(lambda: plane.get(limit)["status"]["used"])
    database = web | {"kind": "StatefulSet", "metadata": {"namespace": "a", "name": "db"}}
    template = {"spec": web["spec"]["template"]["spec"] | {"restartPolicy": "Never"}}
    plane.create(web, database, job := manifest("Job", "a/job", apiVersion="batch/v1", spec={"template": template}))
    message = "failed quota: q: must specify limits.cpu for: app"
    eventually(lambda: refused() == dict.fromkeys(["a/db", "a/job", "a/web"], message))
    plane.patch(web, {"spec": {"replicas": 0}}), plane.patch(database, {"spec": {"replicas": 0}})
    plane.patch(job, {"spec": {"suspend": True}})
    eventually(lambda: refused() == {})


def test_the_throttler_s_settings_come_from_its_config_map(plane, install, ullage):
    install(THROTTLE)
    config = scheduler_config("kube-system/any-name", name="kube-throttler", targetSchedulerName="second")
    plane.create(
        config, throttle("a/t", {"cpu": "2"}, {}), pod("a/x", "n", schedulerName="second"), pod("a/y", "n", cpu="2")
    )
    answer = ullage("throttles", "-o", "json")
    plane.delete(config)
    assert (answer.rows("throttles")["a/t"]["recount"]["cpu"], answer.json["assumed"]) == (1, [])
    assert "1 differs" in ullage("throttles", "--throttler-scheduler", "second").out


def test_a_verdict_without_the_right_to_read_quotas_says_so(plane, grant, ullage, dump):
    grant("pods", namespace="a")
    answer = ullage("why", "--manifest", dump(pod("p")), "--context", "limited", "-n", "a", "-o", "json")
    assert (answer.status, answer.json["pods"][0]["pod"], answer.json["pods"][0]["admission"]["verdict"]) == (
        3,
        "a/p",
        None,
    )
    assert "forbidden: needs list and watch on resourcequotas" in answer.json["pods"][0]["not_evaluated"]
