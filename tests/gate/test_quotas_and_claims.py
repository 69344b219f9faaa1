"""A release against quotas on storage and on the number of objects, and the volumes of its new claims."""

import pytest

from tests.gate.objects import (
    CREATED,
    NO_ATTACH_LIMITS,
    claim,
    claim_spec,
    owned_by,
    running_pods,
    service,
    stateful_set,
    storage_class,
)
from tests.manifests import deployment, manifest, namespace, node, node_selector_for, pod, quota, zoned_node

NODE = node("n")
FAST = storage_class("fast", default=True)
FAST_STORAGE = "fast.storageclass.storage.k8s.io/requests.storage"


def limited(key, hard, used="0"):
    return quota("a/q", {key: hard}, {key: used})


@pytest.mark.parametrize(
    ("key", "hard", "class_name"),
    [("requests.storage", "25Gi", "fast"), (FAST_STORAGE, "25Gi", None), ("persistentvolumeclaims", "2", "fast")],
)
def test_each_replica_of_a_stateful_set_is_charged_for_its_claim(gate, key, hard, class_name):
    cluster = [NODE, FAST, limited(key, hard)]
    assert gate(cluster, stateful_set(2, "10Gi", class_name)).status == 0
    result = gate(cluster, stateful_set(3, "10Gi", class_name))
    assert (result.status, result.why["pods"][0]["passing"], len(result.whatif["placed"])) == (1, 2, 2)
    assert result.both_say("claim data-db-2 is refused: quota q")
    (fix,) = result.whatif["fixes"]
    assert fix["summary"].startswith("raise quota q")


def test_another_class_is_not_charged(gate):
    cluster = [NODE, FAST, storage_class("slow"), limited(FAST_STORAGE, "1Gi")]
    assert gate(cluster, stateful_set(3, "10Gi", "slow")).status == 0


def test_a_claim_that_an_earlier_replica_left_behind_is_not_charged_again(gate):
    left = [claim(f"data-db-{number}", "10Gi", "fast", **CREATED) for number in range(2)]
    cluster = [NODE, FAST, *left, limited("requests.storage", "30Gi", "20Gi")]
    assert [gate(cluster, stateful_set(replicas, "10Gi")).status for replicas in (3, 4)] == [0, 1]


def test_a_quota_that_comes_with_the_release_counts_the_claims_of_the_cluster(gate):
    cluster = [NODE, FAST, claim("old", "15Gi", "fast", **CREATED)]
    new_quota = quota("a/q", {"requests.storage": "30Gi"})
    assert [gate(cluster, new_quota, stateful_set(replicas, "10Gi")).status for replicas in (1, 2)] == [0, 1]


def test_the_claims_of_a_manifest_and_of_its_stateful_set_share_the_quota(gate):
    cluster = [NODE, FAST, limited("requests.storage", "25Gi")]
    assert gate(cluster, claim("shared", "10Gi"), stateful_set(2, "10Gi")).status == 1
    without_its_claims = [NODE, FAST, limited("requests.storage", "35Gi", "10Gi")]
    assert gate(without_its_claims, claim("shared", "10Gi"), stateful_set(2, "10Gi")).status == 3


def test_a_claim_that_grows_is_charged_the_difference(gate):
    cluster = [NODE, FAST, claim("data", "10Gi", "fast", **CREATED), limited(FAST_STORAGE, "15Gi", "10Gi")]
    assert [gate(cluster, claim("data", size)).status for size in ("10Gi", "15Gi", "16Gi")] == [0, 0, 1]


def test_each_ephemeral_volume_is_a_claim(gate, ullage, dump):
    volumes = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("10Gi")}}}]
    cluster = [NODE, FAST, limited("requests.storage", "25Gi")]
    assert [gate(cluster, deployment("a/web", replicas, volumes=volumes)).status for replicas in (2, 3)] == [0, 1]

    running = [*running_pods("web", 1, volumes=volumes), claim("web-h-0-scratch", "10Gi", "fast", **CREATED)]
    path = dump(NODE, NO_ATTACH_LIMITS, FAST, local_volume("n"), limited("requests.storage", "25Gi", "10Gi"), *running)
    scaled = [ullage("whatif", "--from", path, "--scale", f"deploy/a/web={replicas}") for replicas in (2, 3)]
    assert [result.status for result in scaled] == [0, 1]


def local_volume(name):
    affinity = {"required": node_selector_for("kubernetes.io/hostname", "In", name)}
    spec = {"storageClassName": "local", "capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"]}
    return manifest("PersistentVolume", name, spec=spec | {"nodeAffinity": affinity})


@pytest.mark.parametrize("mode", ["WaitForFirstConsumer", "Immediate"])
def test_a_class_without_a_provisioner_needs_a_volume_for_each_claim(gate, mode):
    local = storage_class("local", mode, "kubernetes.io/no-provisioner")
    cluster = [zoned_node("m"), zoned_node("n"), local, local_volume("m"), local_volume("n")]
    assert [gate(cluster, stateful_set(replicas, "10Gi", "local")).status for replicas in (2, 3)] == [0, 1]


@pytest.mark.parametrize(
    ("cluster", "status"),
    [
        ([NODE], 3),
        ([NODE, storage_class("other")], 1),
        ([zoned_node("m"), zoned_node("n"), storage_class("fast", "Immediate")], 0),
        ([zoned_node("m", "a"), zoned_node("n", "b"), storage_class("fast", "Immediate")], 3),
    ],
    ids=["the dump has no classes", "no such class", "one zone", "any zone"],
)
def test_whether_a_new_claim_gets_a_volume(gate, cluster, status):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    assert gate(cluster, stateful_set(2, "1Gi", "fast")).status == status
    assert gate(cluster, claim("data", "1Gi", "fast"), deployment("a/web", 1, volumes=volumes)).status == status


def test_a_claim_without_a_class_needs_a_default_one(gate):
    result = gate([NODE, storage_class("fast")], stateful_set(1, "1Gi"))
    assert (result.status, result.both_say("the cluster has no default StorageClass")) == (1, True)


def test_replicas_on_several_nodes_cannot_share_a_read_write_once_claim(gate):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    cluster = [zoned_node("m"), zoned_node("n"), storage_class("fast", "Immediate")]
    result = gate(cluster, claim("data", "1Gi", "fast"), deployment("a/web", 2, cpu="3", volumes=volumes))
    assert (result.status, result.both_say("is ReadWriteOnce, and its pods land on 2 nodes")) == (1, True)


@pytest.mark.parametrize(("phase", "status"), [("Running", 1), ("Succeeded", 0)])
def test_a_read_write_once_claim_is_not_free_while_another_workload_runs_with_it(gate, phase, status):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    holder = pod("a/holder", "m", cpu="3", volumes=volumes, status={"phase": phase})
    cluster = [zoned_node("m"), zoned_node("n"), storage_class("fast", "Immediate"), holder]
    result = gate(cluster, claim("data", "1Gi", "fast"), deployment("a/web", 1, cpu="3", volumes=volumes))
    assert (result.status, result.both_say("claim a/data is ReadWriteOnce")) == (status, bool(status))


def test_what_ifs_count_the_claims_of_new_replicas(ullage, dump):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]
    first = owned_by(pod("a/db-0", "n", cpu="100m", memory="1Mi", volumes=volumes), "StatefulSet", "db")
    first_claim = claim("data-db-0", "10Gi", "fast", **CREATED)
    storage = [FAST, local_volume("n"), first_claim, limited("requests.storage", "45Gi", "10Gi")]
    cluster = dump(NODE, NO_ATTACH_LIMITS, *storage, stateful_set(1, "10Gi"), first)
    release = dump(stateful_set(5, "10Gi"), name="release.json")

    def whatif(*changes):
        return ullage("whatif", "--from", cluster, *changes, "-o", "json").json

    assert [whatif("--scale", f"sts/a/db={replicas}")["fits"] for replicas in (4, 5)] == [True, False]
    assert whatif("--add", release, "--quota", "a/q:requests.storage=50Gi")["fits"] is True
    for subject in ("sts/a/db", release):
        answer = whatif("--max-copies", subject)
        assert (answer["copies"], answer["fits"]) == (3, True)
        assert "quota q: storage 5Gi short" in answer["copies_stopped_by"]


def test_only_a_new_service_is_counted(gate):
    cluster = [NODE, service("old"), limited("services", "1", "1")]
    assert gate(cluster, service("old"), deployment("a/web", 1)).status == 0
    result = gate(cluster, service("new"), deployment("a/web", 1))
    assert (result.status, result.both_say("Service a/new is refused: quota q: services 1 short")) == (1, True)
    assert [row["name"] for row in result.why["refused"]] == ["new"]


def test_a_service_that_becomes_a_load_balancer_is_charged_for_that(gate):
    cluster = [NODE, service("web"), limited("services.loadbalancers", "0")]
    assert gate(cluster, service("web", "LoadBalancer")).status == 1


@pytest.mark.parametrize(
    ("hard", "used", "in_dump", "status"),
    [
        ("4", "2", [], 0),
        ("3", "2", [], 3),
        ("3", "2", ["x", "other"], 0),
        ("3", "2", ["other", "another"], 1),
        ("1", "0", [], 1),
        ("1", "1", [], 1),
    ],
)
def test_two_secrets_that_may_exist_already(gate, hard, used, in_dump, status):
    cluster = [NODE, limited("secrets", hard, used), *(manifest("Secret", f"a/{name}") for name in in_dump)]
    assert gate(cluster, manifest("Secret", "a/x"), manifest("Secret", "a/y")).status == status


def test_a_quota_that_the_release_replaces_keeps_its_usage(gate):
    cluster = [NODE, limited("secrets", "9", "2"), manifest("Secret", "a/old")]
    assert gate(cluster, quota("a/q", {"secrets": "2"}), manifest("Secret", "a/new")).status == 1


def test_a_new_quota_on_objects_that_cannot_be_counted(gate):
    release = [namespace("a"), quota("a/q", {"secrets": "1"}), manifest("Secret", "a/new")]
    assert gate([NODE, namespace("a")], *release).status == 3
    assert gate([NODE, namespace("b")], *release).status == 0


def test_a_quota_on_other_objects_does_not_matter(gate):
    assert gate([NODE, limited("secrets", "1", "1")], deployment("a/web", 1)).status == 0


def test_a_new_template_needs_a_new_replica_set(gate):
    cluster = [NODE, *running_pods("web", 1), limited("count/replicasets.apps", "1", "1")]
    result = gate(cluster, deployment("a/web", 1, cpu="2"))
    assert (result.status, result.both_say("a new ReplicaSet for a/web is refused")) == (1, True)
    assert gate(cluster, deployment("a/web", 1)).status == 3
