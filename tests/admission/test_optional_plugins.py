"""ExtendedResourceToleration and PodNodeSelector: what they do to new pods, and how Ullage knows that they run."""

import json

import pytest

from tests.manifests import container, decoded, deployment, manifest, node, pod, snapshot_of, taint, workload
from ullage.admission.annotations import (
    ALLOWED_TOLERATIONS_ANNOTATION,
    DEFAULT_TOLERATIONS_ANNOTATION,
    NODE_SELECTOR_ANNOTATION,
)
from ullage.triage.owners import would_replace

GKE = {"cloud.google.com/gke-nodepool": "main"}
EKS = {"eks.amazonaws.com/nodegroup": "main"}
AKS = {"kubernetes.azure.com/cluster": "main"}
GPU = "example.com/gpu"
WANTS_GPU = [container(limits={GPU: "1"}, **{GPU: "1"})]
TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
DEFAULT = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"} | {
    "tolerationSeconds": 300
}
CONFINED = manifest("Namespace", "a", metadata={"annotations": {NODE_SELECTOR_ANNOTATION: "pool=small"}})


def gpu_node(labels, name="gpu"):
    return node(name, labels=labels, more={GPU: "4"}, taints=[taint(GPU, "present")])


def gpu_pod(*tolerations, day=1):
    document = pod(f"b/day-{day}", "gpu", containers=WANTS_GPU, tolerations=tolerations)
    document["metadata"]["creationTimestamp"] = f"2026-01-0{day}T00:00:00Z"
    return document


def two_pools(labels):
    return [CONFINED, node("small", "2", labels=labels | {"pool": "small"}), node("big", "16", labels=labels)]


def owned(document, kind, name):
    document["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return document


@pytest.mark.parametrize(
    ("labels", "existing", "status", "basis"),
    [
        (GKE, [], 0, "GKE"),
        (EKS, [], 0, "EKS"),
        (AKS, [], 0, "AKS"),
        ({}, [], 1, "Kubernetes' default"),
        ({}, [gpu_pod(DEFAULT, TOLERATION)], 0, "b/day-1 got"),
        (EKS, [gpu_pod(DEFAULT)], 1, "b/day-1 did not get"),
        ({}, [gpu_pod(DEFAULT), gpu_pod(DEFAULT, TOLERATION, day=2)], 0, "b/day-2 got"),
        ({}, [gpu_pod(TOLERATION, DEFAULT)], 3, "their authors may have written them"),
    ],
)
def test_a_gpu_pod_tolerates_the_gpu_taint_where_the_plugin_runs(why, labels, existing, status, basis):
    result = why(deployment("a/train", 2, containers=WANTS_GPU), [gpu_node(labels), *existing])
    assert result.status == status
    assert basis in " ".join(result.json["assumed"] + result.json["not_evaluated"])


def test_nothing_is_said_about_a_pod_that_the_plugins_leave_alone(why):
    result = why(pod("b/web"), [gpu_node(GKE), *two_pools(GKE), manifest("Namespace", "b")])
    assert (result.status, result.json["assumed"]) == (0, [])


@pytest.mark.parametrize(
    ("labels", "existing", "status"),
    [
        (AKS, [], 1),
        (GKE, [], 0),
        ({}, [], 3),
        ({}, [pod("a/old", "big")], 0),
        ({}, [pod("a/old", "small", nodeSelector={"pool": "small"})], 1),
        (AKS, [pod("a/older-than-the-annotation", "big")], 1),
        (EKS, [pod("a/own-selector", "small", nodeSelector={"pool": "small"})], 0),
        (
            EKS,
            [
                workload("DaemonSet", "a/agent", 1),
                owned(pod("a/agent-1", "small", nodeSelector={"pool": "small"}), "DaemonSet", "agent"),
            ],
            1,
        ),
    ],
)
def test_a_namespace_confines_its_pods_where_the_plugin_runs(why, labels, existing, status):
    assert why(pod("a/web", cpu="4"), [*two_pools(labels), *existing]).status == status


@pytest.mark.parametrize(("cpu", "status"), [("1", 0), ("4", 3), ("32", 1)])
def test_an_unknown_plugin_gives_can_t_tell_only_if_it_decides(why, cpu, status):
    assert why(pod("a/web", cpu=cpu), two_pools({})).status == status


def test_a_conflicting_node_selector_is_refused(why):
    (answer,) = why(pod("a/web", nodeSelector={"pool": "big"}), two_pools(AKS)).json["pods"]
    assert answer["admission"]["verdict"] == "forbidden"
    assert answer["admission"]["message"] == "pod node label selector conflicts with its namespace node label selector"


def test_the_settings_of_a_context_override_every_sign(why, configure):
    flag = configure(admissionPlugins={"extendedResourceToleration": True, "PodNodeSelector": False})
    train = pod("b/train", containers=WANTS_GPU)
    assert [why(train, [gpu_node({}), gpu_pod(DEFAULT)], *flags).status for flags in ([], [flag])] == [1, 0]
    assert [why(pod("a/web", cpu="4"), two_pools(AKS), *flags).status for flags in ([], [flag])] == [1, 0]


def test_a_drained_pod_comes_back_with_its_namespace_s_selector(ullage, dump):
    cluster = dump(*two_pools(AKS), node("old", "8"), owned(pod("a/db-0", "old", cpu="4"), "StatefulSet", "db"))
    result = ullage("whatif", "--drain", "old", "--from", cluster, "-o", "json")
    assert result.json["fits"] is False
    assert "PodNodeSelector is on" in result.json["assumed"][0]


@pytest.mark.parametrize(("labels", "is_offered"), [(AKS, False), (GKE, True)])
def test_no_fix_drops_a_selector_that_the_namespace_would_put_back(ullage, dump, labels, is_offered):
    waiting = owned(pod("a/db-0", cpu="4", nodeSelector={"pool": "small"}), "StatefulSet", "db")
    (answer,) = ullage("why", "--from", dump(*two_pools(labels), waiting), "-o", "json").json["pods"]
    fixes = [fix for fix in answer["fixes"] if "drop the node selector" in fix["summary"]]
    assert bool(fixes) == is_offered
    assert all("assuming that PodNodeSelector" in " ".join(fix["cautions"]) for fix in fixes)


def test_a_selector_from_an_earlier_annotation_is_not_taken_for_a_conflict(ullage, dump):
    older = owned(pod("a/db-0", "old", nodeSelector={"pool": "old"}), "StatefulSet", "db")
    cluster = dump(*two_pools(AKS), node("old", labels={"pool": "old"}), older)
    result = ullage("whatif", "--drain", "old", "--from", cluster, "-o", "json")
    assert (result.json["fits"], result.json["placed"][0]["node"]) == (None, "small")


def test_questions_say_what_they_assume(ullage, dump):
    cluster = dump(*two_pools(AKS), owned(pod("a/db-0", "big"), "StatefulSet", "db"))
    for question in (["--survive", "node"], ["--max-copies", dump(pod("a/web"), name="new.json")]):
        assert "PodNodeSelector is on" in ullage("whatif", *question, "--from", cluster).err


@pytest.mark.parametrize(
    ("labels", "own", "defaults", "status"),
    [
        (AKS, [], json.dumps([TOLERATION]), 0),
        (GKE, [], json.dumps([TOLERATION]), 1),
        ({}, [], json.dumps([TOLERATION]), 3),
        (AKS, [{"key": GPU, "value": "present", "effect": "NoSchedule"}], "", 0),
        (AKS, [{"operator": "Exists"}], "", 1),
        (GKE, [{"operator": "Exists"}], "", 0),
        (AKS, [TOLERATION], "not JSON", 3),
    ],
)
def test_a_namespace_gives_and_limits_tolerations(why, labels, own, defaults, status):
    annotations = {DEFAULT_TOLERATIONS_ANNOTATION: defaults, ALLOWED_TOLERATIONS_ANNOTATION: json.dumps([TOLERATION])}
    namespace = manifest("Namespace", "a", metadata={"annotations": annotations})
    assert why(pod("a/web", tolerations=own), [gpu_node(labels), namespace]).status == status


def test_an_inherited_selector_is_not_a_change_of_template():
    running = decoded(pod("a/web", "small", nodeSelector={"pool": "small"}))
    assert not would_replace(snapshot_of(CONFINED), decoded(pod("a/web")), running)
    assert would_replace(snapshot_of(), decoded(pod("a/web")), running)


def test_the_doctor_says_what_is_detected_and_that_is_no_failure(ullage, dump):
    result = ullage("doctor", "--from", dump(*two_pools(EKS), pod("b/p", schedulerName="mine")), "-o", "json")
    details = {check["name"]: check["detail"] for check in result.json["checks"] if check["area"] == "assumptions"}
    assert result.status == 0
    assert details == {
        "ExtendedResourceToleration": "on, because the nodes are EKS's",
        "PodNodeSelector": "off, because the nodes are EKS's",
        "PodTolerationRestriction": "off, because the nodes are EKS's",
        "PodSecurity": "no namespace enforces a level",
        "default-scheduler": "uses kube-scheduler's default profile",
        "mine": "its profile is not known",
    }
