"""Which fixes are offered, and in what order: those that an operator would take."""

from dataclasses import replace

import pytest
from msgspec import structs

from tests.manifests import (
    GI,
    NOW,
    deployment,
    manifest,
    pod,
    quota,
    snapshot_of,
    taint,
    workload,
    zoned_node,
)
from tests.triage.test_fixes import fixes, owned, web
from ullage import features
from ullage.framework.steps import ClusterStep
from ullage.model.metrics import Metrics
from ullage.model.quantity import UNIT
from ullage.registry import Feature
from ullage.scheduling.columns import mask
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.resource_steps import set_required_resources
from ullage.triage.fixes.target import target_of
from ullage.triage.pending import pending_workloads

GPUS = {"nvidia.com/gpu": "8"}


def pool_node(name, pool, **options):
    return zoned_node(name, labels={"pool": pool}, **options)


def filler(node, cpu="4"):
    return pod(f"b/filler-{node}", node, cpu=cpu)


def test_a_node_that_is_not_ready_is_never_copied():
    down = pool_node("down", "p", ready="Unknown", taints=[taint("node.kubernetes.io/unreachable")])
    assert not fixes(down, *web([None]))
    assert list(fixes(down, pool_node("up", "p"), filler("up"), *web([None]))) == ["add 1 node like up (pool p, a)"]


def test_a_virtual_node_is_never_copied():
    virtual = zoned_node("v", labels={"type": "virtual-kubelet"})
    assert not fixes(virtual, filler("v"), *web([None]))


@pytest.mark.parametrize(
    ("theirs", "options", "move"),
    [
        ({"taints": [taint("team", "ml")]}, {}, "tolerate team=ml:NoSchedule"),
        ({}, {"nodeSelector": {"pool": "ours"}}, "drop the node selector pool=ours"),
    ],
)
def test_growing_its_own_pool_ranks_above_moving_to_another(theirs, options, move):
    nodes = pool_node("m", "ours"), pool_node("n", "theirs", **theirs)
    assert list(fixes(*nodes, filler("m"), *web([None], **options))) == ["add 1 node like m (pool ours, a)", move]


def test_the_pool_that_grows_is_the_one_that_its_replicas_run_in():
    nodes = pool_node("m", "theirs"), pool_node("n", "ours")
    found = fixes(*nodes, filler("m", "3500m"), filler("n", "3"), *web(["n", None]))
    assert [summary for summary in found if "add" in summary] == ["add 1 node like n (pool ours, a)"]


@pytest.mark.parametrize(
    "gpu_node",
    [
        [pool_node("g", "gpu", more=GPUS, taints=[taint("nvidia.com/gpu")])],
        [pool_node("g", "gpu", more={"google.com/tpu": "4"}, taints=[taint("team", "ml")])],
        [pool_node("g", "gpu", more=GPUS, unschedulable=True)],
        [pool_node("g", "gpu", more=GPUS), filler("g", "3100m")],
    ],
)
def test_a_pod_that_wants_no_gpu_is_not_sent_to_gpu_nodes(gpu_node):
    assert list(fixes(*gpu_node, pool_node("n", "cpu"), filler("n"), *web([None]))) == [
        "add 1 node like n (pool cpu, a)"
    ]


def test_a_selector_is_not_dropped_if_the_scheduler_would_then_pick_a_gpu_node():
    documents = pool_node("n", "cpu"), *web([None], nodeSelector={"pool": "typo"})
    assert list(fixes(*documents)) == ["drop the node selector pool=typo"]
    assert not fixes(pool_node("g", "gpu", cpu="64", memory="256Gi", more=GPUS), *documents)


def test_a_pod_that_selects_gpu_nodes_itself_may_have_more_of_them():
    nodes = pool_node("g", "gpu", more=GPUS), pool_node("n", "cpu")
    assert "add 1 node like g (pool gpu, a)" in fixes(*nodes, filler("g"), *web([None], nodeSelector={"pool": "gpu"}))


def waiting_daemon(node):
    """Return a DaemonSet, and its pod that waits for the node."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    waiting = pod("a/web-x", affinity=affinity, tolerations=[{"operator": "Exists"}])
    return workload("DaemonSet", "a/web", 1), owned(waiting, "DaemonSet")


def replica(name, cpu, **options):
    return owned(pod(f"b/{name}", "m", cpu=cpu, labels={"app": name}, **options), "ReplicaSet")


def budget(app, allowed):
    spec = {"selector": {"matchLabels": {"app": app}}}
    return manifest("PodDisruptionBudget", f"b/{app}", spec=spec, status={"disruptionsAllowed": allowed})


@pytest.mark.parametrize(
    ("others", "moved"),
    [
        ([replica("small", "1"), replica("large", "3")], "small"),
        ([replica("small", "1"), replica("large", "3"), budget("small", 0)], "large"),
        ([replica("small", "1", volumes=[{"name": "v", "emptyDir": {}}]), replica("large", "3")], "large"),
        ([replica("small", "1", nodeSelector={"pool": "full"}), filler("m", "3")], None),
    ],
)
def test_a_daemonset_gets_room_from_the_smallest_pod_that_can_safely_move(others, moved):
    found = fixes(pool_node("m", "full"), zoned_node("n"), *others, *waiting_daemon("m"))
    expected = [f"move a pod off m (b/{moved})"] if moved else []
    assert list(found) == [*expected, "give it the priority class system-node-critical"]


def test_a_daemonset_gets_the_lowest_class_that_preempts_and_its_victims_are_named():
    classes = [
        manifest("PriorityClass", "too-low", value=5),
        manifest("PriorityClass", "polite", value=50, preemptionPolicy="Never"),
        manifest("PriorityClass", "agents", value=100),
        manifest("PriorityClass", "highest", value=1000),
    ]
    (fix,) = fixes(zoned_node("m"), replica("large", "4", priority=10), *classes, *waiting_daemon("m")).values()
    assert (fix.summary, fix.restarts) == ("give it the priority class agents", 1)
    assert "The scheduler would now evict b/large, which may then wait." in fix.cautions


def test_a_new_limit_leaves_room_above_what_the_pods_use():
    snapshot = snapshot_of(zoned_node("n"), *web(["n", None], memory="1Gi"))
    snapshot = replace(snapshot, metrics=Metrics("prometheus", NOW, {"a/web-0": {"memory": 3 * GI * UNIT}}, {}))
    (pending,) = pending_workloads(Explainer(snapshot, NOW))
    step = set_required_resources(snapshot, target_of(snapshot, pending), ["limits.memory", "limits.cpu"])
    assert step.summary == "set what the quota requires on app (cpu limit 1, memory limit 6Gi)"


def test_the_fix_for_an_executor_never_touches_its_driver():
    executor = owned(pod("a/executor", cpu="3500m", nodeSelector={"disk": "ssd"}), "Pod", "v1")
    fix, *_ = fixes(zoned_node("n"), pod("a/web", "n"), executor).values()
    assert (fix.steps, fix.commands) == (["drop the node selector disk=ssd", "lower the cpu request from 3.5 to 3"], [])
    executor = owned(pod("a/executor", cpu="3500m"), "Pod", "v1")
    fix, *_ = fixes(zoned_node("n"), pod("a/web", "n"), executor).values()
    assert [word for command in fix.commands for word in command if word.startswith("pod/")] == ["pod/executor"]


@pytest.mark.parametrize(("used", "expected"), [("3", ["raise quota q: jobs.batch from 3 to 4"]), ("2", [])])
def test_a_cron_job_whose_job_is_refused_gets_a_fix_that_is_not_called_proved(used, expected):
    count = "count/jobs.batch"
    message = (
        'Error creating job: jobs.batch "nightly-1" is forbidden: '
        f"exceeded quota: q, requested: {count}=1, used: {count}=3, limited: {count}=3"
    )
    subject = {"kind": "CronJob", "namespace": "a", "name": "nightly"}
    event = manifest("Event", "a/e", involvedObject=subject, type="Warning", reason="FailedCreate", message=message)
    found = fixes(zoned_node("n"), quota("a/q", {count: "3"}, {count: used}), event)
    assert [(summary, fix.is_proved) for summary, fix in found.items()] == [(summary, False) for summary in expected]


def test_a_fix_for_a_refused_replica_set_also_makes_room_for_its_pods():
    count = "count/replicasets.apps"
    message = (
        'Failed to create new replica set "web-5d": replicasets.apps "web-5d" is forbidden: '
        f"exceeded quota: q, requested: {count}=1, used: {count}=1, limited: {count}=1"
    )
    refused = {"type": "Progressing", "status": "False", "reason": "ReplicaSetCreateError", "message": message}
    made = deployment("a/web", 2) | {"status": {"conditions": [refused]}}
    limits = quota("a/q", {count: "1", "pods": "1"}, {count: "1", "pods": "0"})
    (summary,) = fixes(zoned_node("n"), limits, made)
    assert summary == "raise quota q: replicasets.apps from 1 to 2 and pods from 1 to 2"


class Unlock(ClusterStep, frozen=True):
    nodes: tuple
    summary = "unlock the nodes"
    cost = 1.0

    def apply(self, pipeline):
        pipeline.scheduler.state.put_nodes(structs.replace(node, labels={}) for node in self.nodes)


class Locked(FilterFailure, frozen=True):
    reason = label = "locked"

    def remedies(self, pod, nodes):
        return [[Unlock(tuple(nodes))]]


def test_the_filter_failure_of_a_feature_brings_its_own_remedy(monkeypatch):
    def filter_nodes(state, _pod):
        return [Locked(mask("locked" in node.labels for node in state.node_table.nodes))]

    locks = Feature("Locks", scheduler_plugins=lambda: [SchedulerPlugin("Locks", filter=filter_nodes)])
    monkeypatch.setattr(features, "FEATURES", [*features.FEATURES, locks])
    locked = zoned_node("n", labels={"locked": ""}, taints=[taint("team")])
    assert list(fixes(locked, *web([None]))) == ["tolerate team:NoSchedule, and unlock the nodes"]
