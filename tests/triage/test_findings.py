from tests.manifests import NOW, node, pod, quota, snapshot_of, throttle
from tui.overview.command import triage_report
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.files import Files
from ullage.sources.kinds import DAEMON_SET
from ullage.triage.explainer import Explainer
from ullage.triage.findings import findings
from ullage.triage.pending import pending_workloads


def found(*documents):
    snapshot = snapshot_of(*documents)
    answers = findings(snapshot, NOW, pending_workloads(Explainer(snapshot, NOW)))
    return [f"{finding.subject}: {finding.summary}" for finding in answers]


def replicas(app, number, created="11:00", **more):
    owner = {"kind": "ReplicaSet", "name": f"{app}-5d", "controller": True}
    for at in range(number):
        made = pod(f"a/{app}-5d-{at}", labels={"pod-template-hash": "5d"}, **more)
        made["metadata"] |= {"ownerReferences": [owner], "creationTimestamp": f"2026-01-15T{created}:00Z"}
        yield made


def test_a_healthy_cluster_needs_no_attention():
    assert found(node("n"), pod("a/p", "n"), quota("a/q", {"pods": "9"}, {"pods": "1"})) == []


def test_one_line_for_a_workload():
    assert found(node("n"), pod("a/p", "n"), *replicas("web", 3, cpu="4")) == [
        "a/web: 3 pods waiting: cpu: wants 4, 3 free (nearest: n)"
    ]


def test_one_line_for_a_cause_that_several_share():
    assert found(node("n"), *replicas("web", 3, cpu="5"), *replicas("db", 1, cpu="6")) == [
        "a/web +1: 4 pods of 2 workloads waiting: the nearest nodes are short of cpu"
    ]
    assert found(*(node(name, ready="False") for name in "xyz")) == ["x +2: 3 nodes not ready"]


def test_a_throttle_is_told_once_with_what_it_holds():
    assert found(node("n"), *replicas("web", 2), throttle("a/t", {"cpu": "2"}, {"cpu": "2"})) == [
        "a/web: 2 pods waiting: throttle a/t: cpu 1 short"
    ]


def test_a_pod_that_fits_is_trouble_only_once_it_has_waited():
    assert found(node("n"), *replicas("web", 1, "11:59")) == []
    assert found(node("n"), *replicas("web", 1)) == [
        "a/web: 1 pod waiting: default-scheduler has made no attempt at scheduling; check that it is running"
    ]


def test_a_pod_that_is_bound_shows_its_container_s_reason():
    waiting = [{"name": "app", "state": {"waiting": {"reason": "ErrImagePull", "message": "no such tag"}}}]
    stuck = pod("a/p", "n", status={"phase": "Pending", "containerStatuses": waiting})
    assert found(node("n"), stuck) == ["a/p: 1 pod not started: app: ErrImagePull: no such tag"]


def test_the_worst_comes_first():
    documents = (
        node("m"),
        pod("a/p", "m", cpu="5"),
        node("n", ready="False"),
        quota("a/q", {"pods": "1"}, {"pods": "1"}),
    )
    assert found(*documents) == ["n: not ready: False", "a/q: quota full: pods 1 of 1", "m: cpu over-committed by 1"]


def test_the_command_says_since_when_and_keeps_text_out_of_markdown(ullage, dump):
    sick = node("n", ready="False")
    sick["status"]["conditions"][0] |= {"message": "a|b [x](y) <i>", "lastTransitionTime": "2026-01-15T11:50:00Z"}
    source = "--from", dump(sick), "--at", NOW.isoformat()
    (row,) = ullage("triage", *source, "-o", "json").json["findings"]
    assert (row["severity"], row["since"], row["evidence"]) == ("critical", "2026-01-15T11:50:00+00:00", ["Node n"])
    markdown = ullage("triage", *source, "-o", "markdown").out
    assert r"| critical | n | 10m | not ready: `a\|b` `[x](y)` `<i>` |" in markdown


def test_markdown_has_every_finding_and_mentions_nobody(ullage, dump):
    gated = [pod(f"a/p{number}", schedulingGates=[{"name": f"@team{number}"}]) for number in range(40)]
    markdown = ullage("triage", "--from", dump(node("n"), *gated), "-o", "markdown").out
    assert all(f"`@team{number}`" in markdown for number in range(40))


def test_workloads_that_can_t_be_read_are_not_evaluated(dump):
    source = Files([str(dump(node("n"), pod("a/p", "n")))])
    problem = "forbidden: needs list and watch on daemonsets"
    source.store.set_sync_status(DAEMON_SET, SyncStatus(SyncState.FORBIDDEN, problem=problem))
    assert problem in triage_report(source, None).document["not_evaluated"]
