"""Programs as a user of the release wrote them, with its names and keywords."""

from dataclasses import replace

import pytest
from ullage.model.gaps import gaps
from ullage.triage.rollout import judge_manifest
from ullage.triage.waits import waits
from ullage.triage.why import Judge

from tests.manifests import NOW, gated_namespace, node, pod, quota
from tests.released.samples import FILES, write_kubeconfig
from ullage.errors import UllageError
from ullage.headroom.groups import grouped
from ullage.headroom.rooms import node_rooms
from ullage.quota.admission import Door, gate_pass
from ullage.quota.audit import QuotaCounter
from ullage.simon.config import PUBLISHED
from ullage.simon.policy import PUBLISHED_POLICIES
from ullage.simon.run import Experiment, run
from ullage.simon.trace import read_trace
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.files import Files
from ullage.sources.manifests import read_manifests
from ullage.throttle.arguments import decode_arguments
from ullage.throttle.plugin import KubeThrottler
from ullage.triage.fixes.search import find_fixes
from ullage.whatif.answer import answer
from ullage.whatif.fork import Fork
from ullage.whatif.scenario import Change


@pytest.fixture
def snapshot():
    return Files(paths=[str(FILES / "cluster.yaml")], at=NOW).load()


def test_room_is_in_thousandths(snapshot):
    free = {room.name: room.free["cpu"] for room in node_rooms(snapshot=snapshot)}
    assert (free["n1"], free["n2"]) == (1000, 2000)
    pools = {group.name: group for group in grouped(rooms=node_rooms(snapshot), label="pool")}
    assert pools["general"].free["cpu"] == 3000


def test_kinds_are_named_by_plain_strings(snapshot):
    assert snapshot.index("Pod").get("shop", "bare").node == "n1"
    assert snapshot.index(kind="Node").get("", "n1") is snapshot.nodes["n1"]
    assert snapshot.feed(source="Pod").state == "current"
    assert {"Pod", "Node", "prometheus", "metrics-server"} <= set(snapshot.feeds)
    assert gaps(snapshot=snapshot, inputs=["Pod", "Node"]) == []


def test_a_cluster_is_chosen_by_context_and_a_wrong_one_is_an_expected_failure(tmp_path):
    assert Cluster(access=Access(kubeconfig=write_kubeconfig(tmp_path), context="prod")).name == "prod"
    with pytest.raises(UllageError, match="staging"):
        Cluster(Access(kubeconfig=write_kubeconfig(tmp_path), context="staging"))


def test_what_waits_and_what_would_free_it(snapshot):
    judge = Judge(snapshot, NOW, earlier=Judge(snapshot=snapshot, now=NOW))
    (wait,) = waits(judge=judge, namespace="batch")
    assert (wait.subject, wait.obstacle, wait.count) == ("batch/held", "throttled", 1)
    assert "batch/short" in wait.explanation.gist
    fix = find_fixes(judge=judge, wait=wait, kubectl=("kubectl", "--context=prod")).found[0]
    assert "--context=prod" in fix.script

    urgent = judge.pod(pod=snapshot.pods.get("shop", "urgent"))
    assert (urgent.admission, urgent.schedulable, urgent.nodes.attempt.fits) == ("admitted", False, False)
    assert "Insufficient cpu" in urgent.summary
    assert {choice.node for choice in urgent.nodes.preemption.choices} <= {"n1", "n2"}
    assert judge.replica(urgent.pod).cause == urgent.cause
    assert replace(urgent, subject="another").subject == "another"


def test_a_manifest_is_judged(snapshot):
    manifests = read_manifests(paths=[str(FILES / "web.yaml")], namespace="shop")
    (explanation,) = judge_manifest(judge=Judge(snapshot, NOW), proposals=manifests.proposals)
    assert (explanation.subject, explanation.replicas, explanation.schedulable) == ("shop/new", 3, True)


def test_the_throttler_as_a_scheduler_plugin(snapshot):
    plugin = KubeThrottler(decode_arguments({"name": "kube-throttler", "targetSchedulerName": "second"}), snapshot)
    held = snapshot.pods.get("batch", "held")

    def verdicts():
        return {check.throttle.name: check.verdict for check in plugin.pre_filter(held).checks}

    assert plugin.pre_filter(held).code == "UnschedulableAndUnresolvable"
    assert verdicts()["short"] == "insufficient"
    plugin.reserve(held)
    assert verdicts()["short"] == "active"
    plugin.unreserve(held)
    assert verdicts()["short"] == "insufficient"


def test_the_gate(snapshot):
    door = Door(snapshot=snapshot, namespace="ml", now=NOW)
    assert door.lift_gate(pod=snapshot.pods.get("ml", "gated")).verdict == "gated"
    verdicts = {one.pod.name: one.verdict for one in gate_pass(snapshot, "ml", NOW, calculators=())}
    assert verdicts == {"gated": "gated", "released": "released"}


def test_a_calculator_written_in_python(dump):
    class Seats:
        name = "seats"

        def __call__(self, pod, pods):
            seats = pod.labels.get("example.com/seats")
            return {"requests.example.com/seats": int(seats) * 1000} if seats else None

    seats = quota("a/seats", {"requests.example.com/seats": "9"}, kind="ApplicationAwareResourceQuota")
    objects = dump(node("n"), gated_namespace("a"), seats, pod("a/p", "n", labels={"example.com/seats": "3"}))
    snapshot = Files([str(objects)], NOW).load()
    recount = QuotaCounter([Seats()])(snapshot, NOW).recount(next(snapshot.quotas))
    assert recount.used == {"requests.example.com/seats": 3000}
    assert all(isinstance(doubt, str) for doubt in recount.doubts)


def test_a_what_if(snapshot):
    shares = []
    scenario = [Change(verb="scale", text="Deployment/shop/web=30")]
    found = answer(fork=Fork(snapshot=snapshot, now=NOW), scenario=scenario, watch=shares.append)
    outcome = found.outcome
    assert found.fits is False
    assert {fate.pod.maker for fate in outcome.unplaced} >= {("Deployment", "web")}
    assert all(outcome.settling.fates[fate.arrival.key] is fate for fate in outcome.placed)
    assert shares


def test_a_run_of_simon():
    trace = read_trace(nodes=str(FILES / "trace-nodes.csv"), pods=str(FILES / "trace-pods.csv"))
    outcome = run(experiment=Experiment(scenario=trace, settings=PUBLISHED, policy=PUBLISHED_POLICIES["fgd"]))
    assert set(PUBLISHED_POLICIES) >= {"fgd", "bestfit", "dotproduct", "gpupacking", "gpuclustering", "random"}
    taken, total = outcome.analyses[0].allocation["gpu_milli"]
    assert 0 < taken <= total == 8000
