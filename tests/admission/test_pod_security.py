"""Pod Security: levels, versions and exemptions. tests/live compares each control with the real API server."""

import json

import pytest

from tests.manifests import NOW, container, decoded, deployment, manifest, node, pod, snapshot_of, store_of, workload
from ullage.framework.evaluation import Evaluation
from ullage.framework.pipeline import Pipeline
from ullage.framework.status import Code
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.decode.workloads import decode_pod_document
from ullage.sources.kinds import NAMESPACE

ENFORCE = "pod-security.kubernetes.io/enforce"
HOST_PATH = [{"name": "logs", "hostPath": {"path": "/var/log"}}]
REFUSAL = 'violates PodSecurity "baseline:latest": hostPath volumes (volume "logs")'
BASELINE = manifest("Namespace", "a", {ENFORCE: "baseline"})
AGENT = deployment("a/agent", 2, volumes=HOST_PATH)


def running_violator(**spec):
    """Return a healthy StatefulSet that mounts a hostPath, and its pod on the node `n`."""
    owner = workload("StatefulSet", "a/db", 1, volumes=HOST_PATH) | {"status": {"replicas": 1, "readyReplicas": 1}}
    replica = pod("a/db-0", "n", **spec)
    replica["metadata"]["ownerReferences"] = [{"kind": "StatefulSet", "name": "db", "controller": True}]
    return [owner, replica]


def test_a_manifest_is_refused_in_the_api_server_s_words(why):
    result = why(AGENT, [node("n"), BASELINE])
    assert result.status == 1
    assert result.json["pods"][0]["admission"]["message"] == REFUSAL


def test_a_what_if_refuses_it_too(ullage, dump):
    result = ullage("whatif", "--add", dump(AGENT, name="new.json"), "--from", dump(node("n"), BASELINE))
    assert result.status == 1
    assert "hostPath volumes" in result.out


@pytest.mark.parametrize("labels", [{}, {ENFORCE: "privileged"}, {"pod-security.kubernetes.io/warn": "restricted"}])
def test_only_an_enforced_level_refuses(why, labels):
    assert why(AGENT, [node("n"), manifest("Namespace", "a", labels)]).status == 0


def test_the_template_of_a_daemon_set_is_refused_although_some_of_its_pods_run():
    daemon_set = workload("DaemonSet", "a/agent", 2, volumes=HOST_PATH)
    daemon_set["status"] = {"desiredNumberScheduled": 2, "currentNumberScheduled": 1}
    older = pod("a/agent-1", "n")
    older["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "agent", "controller": True}]
    pipeline = Pipeline(Evaluation(snapshot_of(node("n"), BASELINE, daemon_set, older), NOW))
    assert pipeline.admit(decoded(daemon_set).template, "agent").stopped_by.message == REFUSAL


@pytest.mark.parametrize(
    ("kubelet", "pinned", "status"),
    [("v1.33.2-gke.1", "latest", 0), ("v1.34.0", "latest", 1), ("v1.34.0", "v1.33", 0), ("v1.33.2", "v1.40", 0)],
)
def test_a_control_applies_from_the_version_that_added_it(why, kubelet, pinned, status):
    machine = node("n")
    machine["status"]["nodeInfo"] = {"kubeletVersion": kubelet}
    namespace = manifest("Namespace", "a", {ENFORCE: "baseline", f"{ENFORCE}-version": pinned})
    probed = container() | {"livenessProbe": {"tcpSocket": {"host": "db.test", "port": 1}}}
    assert why(pod("a/web", containers=[probed]), [machine, namespace]).status == status


def test_a_running_pod_that_breaks_the_level_may_show_an_exemption(why):
    result = why(AGENT, [node("n"), BASELINE, *running_violator()])
    assert result.status == 3
    assert any("so does the existing pod db-0" in text for text in result.json["not_evaluated"])


def test_a_pod_with_a_runtime_class_shows_no_exemption_for_others(why):
    assert why(AGENT, [node("n"), BASELINE, *running_violator(runtimeClassName="sandbox")]).status == 1


def test_a_refusal_in_the_namespace_shows_that_it_is_not_exempt(why):
    subject = {"kind": "Job", "name": "other"}
    event = manifest("Event", "a/e", reason="FailedCreate", type="Warning", message=REFUSAL, involvedObject=subject)
    assert why(AGENT, [node("n"), BASELINE, *running_violator(), event]).status == 1


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({}, 3),
        ({"admissionPlugins": {"PodSecurity": True}}, 1),
        ({"admissionPlugins": {"PodSecurity": False}}, 0),
        ({"podSecurity": {"exemptNamespaces": ["a"]}}, 0),
    ],
)
def test_a_drain_is_not_safe_if_the_replacement_may_be_refused(ullage, dump, configure, settings, status):
    cluster = dump(node("n"), node("spare"), BASELINE, *running_violator())
    assert ullage("whatif", "--drain", "n", "--from", cluster, configure(**settings)).status == status


def test_the_settings_give_the_level_of_namespaces_without_a_label(why, configure):
    assert why(AGENT, [node("n")], configure(podSecurity={"enforce": "baseline"})).status == 1


def test_an_unreadable_namespace_leaves_open_only_what_the_baseline_forbids():
    store = store_of(node("n"))
    store.set_sync_status(NAMESPACE, SyncStatus(SyncState.FORBIDDEN, problem="forbidden"))

    def status_of(document):
        template = decode_pod_document(json.dumps(document).encode())
        return Pipeline(Evaluation(store.snapshot(), NOW)).admit(template, "new").statuses[0]

    assert status_of(pod("a/agent", volumes=HOST_PATH)).code is Code.UNKNOWN
    plain = status_of(pod("a/web"))
    assert (plain.code, plain.not_evaluated, len(plain.assumed)) == (Code.SUCCESS, (), 1)


def test_security_fields_are_not_read_from_existing_pods():
    assert decoded(pod("a/p", "n", volumes=HOST_PATH)).spec.security is None
