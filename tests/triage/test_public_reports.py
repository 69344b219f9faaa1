"""Ten public reports of pods that would not run get the right answer, and so do other cases of the same kinds."""

import pytest

from tests.manifests import container, deployment, manifest, pod, quota, taint
from tests.triage import public_reports as reports
from tests.triage.reports import AT_NOW, created, event, starting_pod, triage
from ullage.volumes.kinds import CSI_NODE

GKE_NODES = reports.nodes("a", labels={"cloud.google.com/gke-nodepool": "main"})
CRITICAL_CLASS = manifest("PriorityClass", "system-node-critical", value=2000001000)
GATES = pytest.mark.parametrize("command", [("why", "--manifest"), ("whatif", "--add")], ids=["why", "whatif"])


@pytest.fixture
def why_text(ullage, dump):
    """Return a function that gives the text of `ullage why shop/app` on one line."""
    return lambda objects: " ".join(ullage("why", "shop/app", "--from", dump(*objects), *AT_NOW).out.split())


def only_finding(objects):
    (finding,) = triage(*objects)
    assert finding.startswith("critical shop/app: ")
    return finding


def without(objects, kind):
    return [document for document in objects if document["kind"] != kind]


def test_a_rollout_waits_for_the_volume_of_its_old_pod(why_text):
    """https://github.com/harvester/vm-import-controller/issues/23"""
    objects = reports.volume_held_by_old_pod()
    finding = only_finding(without(objects, "Event"))
    assert "claim data is ReadWriteOnce, and app-r1-a has its volume on a" in finding
    assert finding.endswith("set the strategy to Recreate")
    assert "Evidence attachdetach-controller on Pod shop/app-r2-a: FailedAttachVolume" in why_text(objects)


def test_an_old_multi_attach_error_is_the_cause_if_no_pod_has_the_volume():
    message = 'Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node'
    stale = event("Pod/shop/app", "FailedAttachVolume", message, "attachdetach-controller", minutes=29)
    assert message in only_finding([*reports.nodes("n"), starting_pod("shop/app"), stale])


@pytest.mark.parametrize(
    ("mode", "node", "attaches"),
    [("ReadWriteMany", "b", True), ("ReadWriteOnce", "a", True), ("ReadWriteOnce", "b", False)],
)
def test_a_volume_that_both_pods_can_use_is_not_blamed(mode, node, attaches):
    driver = manifest("CSIDriver", "disks.example.com", spec={"attachRequired": attaches})
    pods = reports.rollout(reports.container_creating(), on=node, volumes=reports.data_volume())
    (finding,) = triage(*reports.nodes("a", "b"), *reports.bound_claim(mode), driver, *pods)
    assert finding.endswith("app: ContainerCreating")


@GATES
@pytest.mark.parametrize(
    ("strategy", "nodes", "expected"), [({}, "ab", 3), ({"type": "Recreate"}, "ab", 0), ({}, "a", 0)]
)
def test_a_rollout_that_may_wait_for_its_volume_is_not_said_to_fit(ullage, dump, command, strategy, nodes, expected):
    volumes = reports.data_volume()
    csi_nodes = [manifest(CSI_NODE, name, spec={"drivers": [{"name": "disks.example.com"}]}) for name in nodes]
    running = reports.first_revision(None, on="a", volumes=volumes)
    cluster = dump(*reports.nodes(*nodes), *csi_nodes, *reports.bound_claim(), *running, pod("other/pod", "a"))
    new = dump(deployment("shop/app", 1, strategy, cpu="500m", volumes=volumes), name="new.json")
    result = ullage(*command, new, "--from", cluster, *AT_NOW)
    assert (result.status, "Recreate" in result.out + result.err) == (expected, expected == 3)


def test_a_rollout_waits_for_the_host_port_of_its_old_pod(why_text):
    """https://github.com/newrelic/nri-kubernetes/issues/356"""
    objects = reports.host_port_held_by_old_pod()
    assert "port 8089/TCP: taken by shop/app-r1-a" in only_finding(objects)
    assert "let its rollout have 1 pod unavailable" in why_text(objects)


def test_a_system_priority_class_needs_a_quota():
    """https://github.com/odigos-io/odigos/issues/1321"""
    finding = only_finding(reports.critical_priority_without_quota())
    assert "a quota is missing" in finding
    assert "create one in namespace shop" in finding


def critical_quota(namespace):
    document = quota(f"{namespace}/critical", {"pods": "100"}, {"pods": "0"})
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}
    document["spec"]["scopeSelector"] = {"matchExpressions": [scope]}
    return document


@GATES
@pytest.mark.parametrize(
    ("cluster", "also_applied", "expected"),
    [
        ([*GKE_NODES, critical_quota("kube-system")], [], 1),
        ([*GKE_NODES, critical_quota("shop")], [], 0),
        ([*GKE_NODES, critical_quota("kube-system")], [critical_quota("shop")], 0),
        (GKE_NODES, [], 3),
        ([*reports.nodes("a"), critical_quota("kube-system")], [], 0),
    ],
    ids=["no quota", "a quota", "a quota in the manifest", "quotas not dumped", "not GKE"],
)
def test_gke_refuses_a_new_critical_pod_without_a_quota(ullage, dump, command, cluster, also_applied, expected):
    new = dump(deployment("shop/app", 1, priorityClassName="system-node-critical"), *also_applied, name="new.json")
    assert ullage(*command, new, "--from", dump(*cluster, CRITICAL_CLASS)).status == expected


def test_a_kubelet_rejects_each_pod_of_a_template_with_a_node_name(why_text):
    """https://github.com/kubernetes/kubernetes/issues/43846"""
    objects = reports.node_name_against_selector()
    finding = only_finding(objects)
    assert "its node selector needs disk=ssd, which a lacks" in finding
    assert finding.endswith("remove nodeName")
    assert "can't tell" not in why_text(objects)


def test_nodes_wait_for_the_cloud_controller_manager(why_text):
    """https://github.com/SovereignCloudStack/k8s-cluster-api-provider/issues/196"""
    objects = reports.nodes_never_initialized()
    assert "stays until the cloud controller manager has set the node up" in only_finding(objects)
    assert "Fix 1" not in why_text(objects)


@pytest.mark.parametrize("key", ["node.cilium.io/agent-not-ready", "ebs.csi.aws.com/agent-not-ready"])
def test_a_node_that_is_not_set_up_is_not_copied(why_text, key):
    text = why_text([*reports.nodes("a", taints=[taint(key)]), *reports.first_revision(None)])
    assert "Another node like a is not offered: it still waits for" in text
    assert "Fix 1" not in text


def test_a_claim_has_no_class_and_the_cluster_no_default():
    """https://github.com/prometheus-community/helm-charts/issues/4946"""
    finding = only_finding(reports.no_default_storage_class())
    assert "claim data names no StorageClass, and none is the default" in finding
    assert "(there is block)" in finding


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"storageClassName": "standard"}, "names the StorageClass standard, which does not exist"),
        ({"storageClassName": "block"}, "waits for the provisioner disks.example.com"),
        ({"storageClassName": ""}, "names no StorageClass, so nothing creates a volume"),
    ],
)
def test_other_reasons_for_an_unbound_claim(spec, expected):
    objects = without(without(reports.no_default_storage_class(), "PersistentVolumeClaim"), "Event")
    assert expected in only_finding([*objects, reports.claim(**spec)])


def test_a_stateful_set_keeps_its_pending_pod_after_the_template_is_corrected(why_text):
    """https://github.com/kubernetes/kubernetes/issues/120123"""
    objects = reports.corrected_stateful_set()
    assert only_finding(objects).endswith("delete the pod")
    assert "kubectl --namespace=shop delete pod/app-0" in why_text(objects)


def test_an_old_pod_with_a_bad_image_is_to_be_deleted_unless_the_new_template_fails_too():
    status = starting_pod("shop/any", "ImagePullBackOff")["status"]
    objects = [*reports.nodes("a"), *reports.stateful_set(status, {}, on="a")]
    assert "ImagePullBackOff; app-0 has an earlier template" in only_finding(objects)
    new_pod = pod("shop/app-1", "a", labels={"controller-revision-hash": "app-new"}, status=status)
    assert "delete" not in only_finding([*objects, created(new_pod, owner="StatefulSet/app")])


def test_a_memory_limit_is_in_thousandths_of_a_byte():
    """https://github.com/kubernetes/kubernetes/issues/49442"""
    finding = only_finding(reports.memory_limit_in_millibytes())
    assert "the memory limit of container app is 256m, which is 0.256 bytes" in finding
    assert finding.endswith("use the unit Mi or Gi")


@GATES
@pytest.mark.parametrize(("limit", "fits"), [("256m", False), ("512", False), ("256Mi", True)])
def test_a_manifest_with_a_wrong_memory_unit_is_not_said_to_fit(ullage, dump, command, limit, fits):
    new = dump(deployment("shop/app", 1, containers=[container(limits={"memory": limit})]), name="new.json")
    assert (ullage(*command, new, "--from", dump(*reports.nodes("a"))).status == 0) == fits


def test_an_init_container_may_not_run_as_root():
    """https://github.com/DandyDeveloper/charts/issues/390"""
    finding = only_finding(reports.init_container_runs_as_root())
    assert "prepare: CreateContainerConfigError: container has runAsNonRoot" in finding


def test_a_default_limit_is_below_the_request(why_text):
    """https://github.com/hashicorp/terraform-provider-kubernetes/pull/783"""
    objects = reports.default_limit_below_request()
    assert "must be less than or equal to memory limit" in only_finding(objects)
    assert "got 256M as the default of LimitRange shop/team-defaults" in why_text(objects)
