"""Pod Security, PodNodeSelector and ExtendedResourceToleration: the real API server and Ullage get the same pods."""

import json
import os
import random
from collections import Counter

import pytest

from tests.live.plane import collection
from tests.manifests import NOW, container, decoded, manifest, node, pod, snapshot_of, taint
from ullage.admission.annotations import NODE_SELECTOR_ANNOTATION
from ullage.admission.extended_resources import ExtendedResourceTolerationCheck
from ullage.framework.evaluation import Evaluation
from ullage.framework.pipeline import Pipeline
from ullage.sources.decode.workloads import decode_pod_document

ROUNDS = int(os.environ.get("DIFFERENTIAL_ROUNDS", "25"))
ENFORCE = "pod-security.kubernetes.io/enforce"
VERSIONS = ["latest", "v1.0", "v1.8", "v1.18", "v1.19", "v1.22", "v1.23", "v1.25", "v1.28", "v1.31", "v1.33", "v1.99"]
PROFILES = [{"type": "Unconfined"}, {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "mine"}]
SHARED_FIELDS = {
    "runAsNonRoot": [True, False],
    "runAsUser": [0, 1000],
    "seccompProfile": PROFILES,
    "appArmorProfile": PROFILES,
    "seLinuxOptions": [{"type": "container_engine_t"}, {"type": "spc_t", "user": "u"}, {"role": "r"}, {"level": "s0"}],
}
CONTAINER_FIELDS = {
    "allowPrivilegeEscalation": [True, False],
    "privileged": [True, False],
    "procMount": ["Default", "Unmasked"],
    "capabilities": [
        {"add": ["NET_ADMIN", "CHOWN", "BPF"]},
        {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]},
        {"add": ["KILL"], "drop": ["all"]},
    ],
}
SYSCTLS = ["kernel.msgmax", "kernel.shm_rmid_forced", "net.ipv4.tcp_rmem", "net.ipv4.tcp_fin_timeout", "net.core.x"]
VOLUMES = [
    {},
    {"emptyDir": {}, "hostPath": None},
    {"secret": {"secretName": "s"}},
    {"hostPath": {"path": "/var/log"}},
    {"nfs": {"server": "nfs.test", "path": "/"}},
]


def some_of(rng, choices, share):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < share}


def random_container(rng, name, share, *, is_init):
    hardened = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}} if rng.random() < 0.7 else {}
    context = hardened | some_of(rng, SHARED_FIELDS | CONTAINER_FIELDS, share)
    if context.get("privileged"):
        context.pop("allowPrivilegeEscalation", None)
    port = rng.randint(80, 20000)
    handlers = [{"httpGet": {"port": 80}}, {"httpGet": {"port": 80, "host": "web.test"}}]
    fields = {"ports": [[{"containerPort": port}], [{"containerPort": port, "hostPort": port}]]}
    if not is_init:
        probes = [*handlers, {"tcpSocket": {"port": 80, "host": "db.test"}}]
        fields |= dict.fromkeys(["livenessProbe", "readinessProbe", "startupProbe"], probes)
        fields["lifecycle"] = [{hook: handler} for hook in ("preStop", "postStart") for handler in handlers]
    return container(name) | {"securityContext": context} | some_of(rng, fields, share)


def random_windows_pod(rng, key):
    context = some_of(rng, {"runAsNonRoot": [True, False], "windowsOptions": [{"hostProcess": True}]}, 0.5)
    return pod(key, os={"name": "windows"}, securityContext=context, hostNetwork="windowsOptions" in context)


def random_pod(rng, key):
    if rng.random() < 0.1:
        return random_windows_pod(rng, key)
    share = rng.choice([0.02, 0.1, 0.3])
    hardened = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} if rng.random() < 0.7 else {}
    sysctls = [[{"name": name, "value": "1"} for name in rng.sample(SYSCTLS, 2)]]
    spec = some_of(rng, dict.fromkeys(["hostNetwork", "hostPID", "hostIPC"], (True,)), share / 2)
    document = pod(
        key,
        containers=[random_container(rng, name, share, is_init=False) for name in ["web", "app"][: rng.randint(1, 2)]],
        initContainers=[random_container(rng, "setup", share, is_init=True) for _ in range(rng.randint(0, 1))],
        securityContext=hardened | some_of(rng, SHARED_FIELDS | {"sysctls": sysctls}, share),
        volumes=[{"name": name} | rng.choice(VOLUMES) for name in ("logs", "data") if rng.random() < 2 * share],
        **spec,
    )
    if not spec and rng.random() < 0.4:
        document["spec"]["hostUsers"] = False
    annotations = {
        "container.apparmor.security.beta.kubernetes.io/web": ["unconfined", "runtime/default", "localhost/mine"],
        "container.seccomp.security.alpha.kubernetes.io/web": ["unconfined", "runtime/default"],
        "seccomp.security.alpha.kubernetes.io/pod": ["unconfined", "docker/default"],
    }
    document["metadata"]["annotations"] = some_of(rng, annotations, share)
    return document


def dry_run(plane, document):
    return plane.attempt("POST", f"{collection(document)}?dryRun=All", document)


def refusal_in(reply):
    """Return why the API server refused a pod, without its prefix. It is empty if the pod was admitted."""
    return "" if reply.ok else reply.json()["message"].split(" is forbidden: ")[-1]


def admit(document, *objects):
    pipeline = Pipeline(Evaluation(snapshot_of(*objects), NOW))
    return pipeline.admit(decode_pod_document(json.dumps(document).encode()), "new")


def refusal_of(checked):
    return checked.stopped_by.message if checked.is_forbidden else ""


@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_pod_security_refuses_random_pods_in_the_same_words(plane, level):
    rng = random.Random(level)
    outcomes = Counter()
    for version in VERSIONS:
        name = f"{level}-{version}".replace(".", "-")
        namespace = manifest("Namespace", name, {ENFORCE: level, f"{ENFORCE}-version": version})
        plane.create(namespace)
        for _ in range(ROUNDS):
            document = random_pod(rng, f"{name}/p")
            reply = dry_run(plane, document)
            if reply.status_code == 422:  # Some combinations are not valid at all.
                continue
            assert refusal_of(admit(document, namespace)) == refusal_in(reply), json.dumps(document)
            outcomes[reply.status_code] += 1
    assert outcomes[201] > ROUNDS and outcomes[403] > ROUNDS


@pytest.mark.parametrize(
    ("number", "annotation"), list(enumerate(["pool=small", " pool = small , zone=a", "pool=", "", "a==b", "a=b,"]))
)
def test_a_namespace_s_node_selector_is_merged_or_refused_alike(plane, number, annotation):
    name = f"selector-{number}"
    namespace = manifest("Namespace", name, metadata={"annotations": {NODE_SELECTOR_ANNOTATION: annotation}})
    plane.create(namespace)
    aks_node = node("n", labels={"kubernetes.azure.com/cluster": "test"})
    for selector in ({}, {"pool": "small"}, {"pool": "big"}, {"disk": "ssd"}):
        document = pod(f"{name}/p", nodeSelector=selector)
        reply = dry_run(plane, document)
        checked = admit(document, namespace, aks_node)
        assert refusal_of(checked) == refusal_in(reply)
        if reply.ok:
            assert checked.pod.spec.node_selector == reply.json()["spec"].get("nodeSelector", {})


def test_extended_resources_are_tolerated_alike_and_a_stored_pod_shows_that_the_plugin_runs(plane):
    limits = {"example.com/gpu": "1", "hugepages-2Mi": "2Mi", "memory": "1Gi"}
    document = pod(
        "a/p", containers=[container(limits=limits)], initContainers=[container("setup", {"acme.test/fpga": "1"})]
    )
    stored = dry_run(plane, document).json()
    cluster = [node("n", taints=[taint("example.com/gpu")]), stored]
    assert ExtendedResourceTolerationCheck.detect(Evaluation(snapshot_of(*cluster), NOW)).runs is True
    real = [toleration for toleration in decoded(stored).spec.tolerations if toleration.effect == "NoSchedule"]
    assert list(admit(document, *cluster).pod.spec.tolerations) == real
    assert len(real) == 2
