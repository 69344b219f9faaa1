"""A failure that the cluster reports now makes a what-if "can't tell" if, and only if, its pods would meet it."""

import pytest

from tests.manifests import deployment, node, pod, workload
from tests.triage.reports import AT_NOW, created, event, starting_pod
from tests.whatif.conftest import member

WEBHOOK_DOWN = 'Internal error occurred: failed calling webhook "inject.example.com": connection refused'
DENIED = 'admission webhook "policy.example.com" denied the request: no owner label'
NO_ADDRESS = "failed to allocate for range 0: no IP addresses available in range set: 10.0.1.1-10.0.1.62"
CLUSTER = [node("old"), node("n"), member("a/web-1", "old")]


def refused(key, message):
    namespace, name = key.split("/")
    replica_set = created(workload("ReplicaSet", f"{key}-h", 2), owner=f"Deployment/{name}")
    return [replica_set, event(f"ReplicaSet/{namespace}/{name}-h", "FailedCreate", message, "replicaset-controller")]


def without_sandbox(message, minutes=1):
    return [starting_pod("b/api"), event("Pod/b/api", "FailedCreatePodSandBox", message, minutes=minutes)]


MET = {
    "those of a/api are refused now": refused("a/api", WEBHOOK_DOWN),
    "those of a/web are refused now": refused("a/web", DENIED),
    "whether default-scheduler is running": [created(pod("b/api"))],
    "whether a new pod on n gets an IP address": without_sandbox(NO_ADDRESS),
}
NOT_MET = {
    "a webhook of another namespace": refused("b/api", WEBHOOK_DOWN),
    "a denial of another workload": refused("a/api", DENIED),
    "a pod that is only seconds old": [created(pod("b/api"), minutes=0.5)],
    "an old network error": without_sandbox(NO_ADDRESS, minutes=15),
    "an error of one pod's own": without_sandbox('no runtime for "kata" is configured'),
}


@pytest.mark.parametrize(("words", "objects"), MET.items(), ids=MET)
def test_a_drain_and_a_manifest_cannot_tell_while_new_pods_fail(whatif, ullage, dump, words, objects):
    answer = whatif([*CLUSTER, *objects], "--drain", "old")
    assert answer["fits"] is None
    assert words in answer["not_evaluated"][0]

    release = dump(deployment("a/web", 1), name="release.json")
    result = ullage("why", "--manifest", release, "--from", dump(node("n"), *objects), *AT_NOW)
    assert result.status == 3
    assert words in result.out


@pytest.mark.parametrize("question", [("--survive", "node"), ("--max-copies", "deploy/a/web")])
@pytest.mark.parametrize("objects", [refused("a/api", WEBHOOK_DOWN), without_sandbox(NO_ADDRESS)])
def test_a_question_cannot_tell_while_new_pods_fail(ullage, dump, objects, question):
    result = ullage("whatif", *question, "--from", dump(*CLUSTER, *objects), *AT_NOW)
    assert result.status == 3


@pytest.mark.parametrize("objects", NOT_MET.values(), ids=NOT_MET)
def test_a_failure_that_the_moved_pods_would_not_meet_changes_nothing(whatif, objects):
    assert whatif([*CLUSTER, *objects], "--drain", "old")["fits"] is True
