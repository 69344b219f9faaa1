import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.manifests import (
    NOW,
    affinity_terms,
    container,
    decoded,
    katalyst_offer,
    manifest,
    node,
    node_selector_for,
    pod,
    recorded_cases,
    required_affinity,
    snapshot_of,
    spread,
    taint,
    zoned_node,
)
from ullage.framework.evaluation import Evaluation
from ullage.framework.pipeline import Pipeline
from ullage.model.resources import CAELUS_CPU, KATALYST_CPU
from ullage.scheduling.columns import column
from ullage.scheduling.cycle import total_scores
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.plugins import image_locality, node_resources_balanced_allocation, taint_toleration
from ullage.scheduling.plugins.node_resources_fit import REQUESTED, ScoringStrategy
from ullage.scheduling.preemption import simulate_preemption
from ullage.scheduling.profile import DEFAULT_PROFILE, Profile
from ullage.scheduling.ranking import NodeRanking
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import ClusterState
from ullage.triage.explainer import Explainer

ZONE = "topology.kubernetes.io/zone"


def pipeline_of(*documents):
    return Pipeline(Evaluation(snapshot_of(*documents), NOW))


def scheduler_of(*documents):
    return Scheduler(ClusterState(snapshot_of(*documents)))


def reasons(candidate, *documents):
    ranking = NodeRanking(scheduler_of(*documents).evaluate(decoded(candidate)))
    return {ranking.result.node_table.nodes[position].name: ranking.reasons(position) for position in ranking.order}


@pytest.mark.parametrize("case", recorded_cases("scheduler"))
def test_results_match_the_recorded_scheduler(case):
    explainer = Explainer(snapshot_of(*case["objects"]), NOW)
    for candidate in case["candidates"]:
        explanation = explainer.explain_pod(decoded(candidate["pod"]))
        best = [explanation.nodes.result.node_table.nodes[position].name for position in explanation.nodes.result.best]
        assert candidate["node"] in best or candidate["message"].startswith(f"{explanation.summary} ")


def test_every_reason_is_listed_with_the_nearest_node_first():
    nodes = [
        node("small", cpu="2", labels={"disk": "ssd"}),
        node("wrong", taints=[taint("team", "x")], labels={"disk": "hdd"}),
        node("busy", labels={"disk": "ssd"}),
        pod("a/p", "busy", cpu="800m"),
    ]
    candidate = pod("a/new", cpu="4", nodeSelector={"disk": "ssd"})
    assert list(reasons(candidate, *nodes).items()) == [
        ("busy", ["cpu: wants 4, 3.2 free"]),
        ("small", ["cpu: wants 4, 2 free of only 2"]),
        ("wrong", ["taint team=x:NoSchedule is not tolerated", "selector: wants disk=ssd, has hdd"]),
    ]
    assert NodeRanking(scheduler_of(*nodes).evaluate(decoded(candidate))).node_counts == [
        ("short of cpu", 2),
        ("not disk=ssd", 1),
    ]


def test_a_narrow_miss_is_not_rounded_into_a_fit():
    assert reasons(pod("a/new", cpu="12010m"), node("n", cpu="13"), pod("a/p", "n"))["n"] == [
        "cpu: wants 12.01, 12 free"
    ]


def test_the_pod_that_blocks_a_node_is_named():
    listening = [container() | {"ports": [{"hostPort": 80}]}]
    with_anti_affinity = pod(
        "a/old", "n", containers=listening, affinity=required_affinity("podAntiAffinity", affinity_terms("web"))
    )
    assert reasons(pod("a/new", labels={"app": "web"}, containers=listening), zoned_node("n"), with_anti_affinity)[
        "n"
    ] == [
        "port 80/TCP: taken by a/old",
        "anti-affinity of a/old keeps the pod off this node",
    ]


@pytest.mark.parametrize(
    ("scheduler", "resource", "expected"),
    [
        ("katalyst-scheduler", KATALYST_CPU, "reclaimed_millicpu: wants 3000, 2500 free"),
        ("default-scheduler", KATALYST_CPU, "reclaimed_millicpu: wants 3000, the node has none"),
        ("default-scheduler", CAELUS_CPU, "ext-cpu: wants 3000, 2500 free"),
    ],
)
def test_offline_pods_are_fitted_against_reclaimed_room(scheduler, resource, expected):
    def offline(key, size, on=None):
        return pod(key, on, containers=[container(**{resource: size})], schedulerName=scheduler)

    cluster = node("n", more={CAELUS_CPU: "4000"}), katalyst_offer("n", "4000", "8Gi"), offline("a/p", "1500", "n")
    assert reasons(offline("a/new", "3000"), *cluster) == {"n": [expected]}


def test_absurd_amounts_do_not_wrap_around():
    assert not scheduler_of(node("n"), pod("a/p", "n", memory="7Ei")).evaluate(decoded(pod("a/x", memory="7Ei"))).fits


def local_volume(name, on, size="1Gi"):
    spec = {"storageClassName": "local", "capacity": {"storage": size}}
    return manifest(
        "PersistentVolume", name, spec=spec | {"nodeAffinity": {"required": node_selector_for(ZONE, "In", on)}}
    )


def claiming(name, storage_class="local"):
    spec = {"storageClassName": storage_class, "resources": {"requests": {"storage": "1Gi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    return manifest("PersistentVolumeClaim", f"a/{name}", spec=spec), pod(f"a/{name}", volumes=volumes)


def test_a_volume_that_waits_for_its_pod_serves_one_claim():
    late = manifest("StorageClass", "local", volumeBindingMode="WaitForFirstConsumer")
    (first_claim, first), (second_claim, second) = claiming("x"), claiming("y")
    volumes = local_volume("fits", "b"), local_volume("small", "a", "1Mi")
    pipeline = pipeline_of(zoned_node("m", "a"), zoned_node("n", "b"), late, first_claim, second_claim, *volumes)
    assert [placed.node for placed in pipeline.place([decoded(first)])] == ["n"]
    assert "2 node(s) didn't find available persistent volumes" in pipeline.scheduler.evaluate(decoded(second)).message


def test_a_provisioner_keeps_to_its_topologies():
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
    made = {"provisioner": "csi", "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": allowed}
    claim, candidate = claiming("x", "cloud")
    by_node = reasons(
        candidate, zoned_node("m", "a"), zoned_node("n", "b"), manifest("StorageClass", "cloud", **made), claim
    )
    assert by_node == {"n": [], "m": ["claim x: class cloud has no volume for this node, and can't provision one"]}


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (ScoringStrategy(), [56, 81]),
        (ScoringStrategy(most_allocated=True), [43, 18]),
        (node_resources_balanced_allocation.score_nodes, [68, 93]),
        (taint_toleration.score_nodes, [0, 100]),
        (image_locality.score_nodes, [23, 0]),
    ],
)
def test_each_score_plugin_gives_kube_schedulers_scores(score, expected):
    busy = node("m", taints=[taint("spot", effect="PreferNoSchedule")])
    busy["status"]["images"] = [{"names": ["pause:latest"], "sizeBytes": 500 << 20}]
    state = ClusterState(snapshot_of(busy, node("n"), pod("a/p", "m", cpu="2", memory="0")))
    profile = Profile([SchedulerPlugin("OnlyScore", score=score)])
    assert total_scores(state, decoded(pod("a/x")), profile, column([0, 1])).tolist() == expected


def test_preemption_takes_the_least_important_and_counts_budget_violations():
    budget = manifest("PodDisruptionBudget", "a/b", spec={"selector": {"matchLabels": {"app": "db"}}})
    running = [
        pod(f"a/{name}", "n", priority=rank, labels={"app": name}) for rank, name in enumerate(["db", "x", "y", "z"])
    ]
    scheduler = scheduler_of(node("n"), budget, *running)

    def eviction(cpu):
        urgent = decoded(pod("a/urgent", cpu=cpu, priority=3))
        outcome = simulate_preemption(scheduler.state, urgent, DEFAULT_PROFILE, scheduler.evaluate(urgent))
        return [([victim.name for victim in choice.victims], choice.over_budget) for choice in outcome.choices]

    assert (eviction("1"), eviction("3"), eviction("4")) == ([(["x"], 0)], [(["y", "x", "db"], 1)], [])


@given(st.lists(st.tuples(st.sampled_from(["500m", "1", "3"]), st.integers(1, 6), st.booleans()), max_size=6))
def test_placing_overfills_nothing_and_leaves_the_parent_alone(workloads):
    pipeline = pipeline_of(zoned_node("m", "a"), zoned_node("n", "b", cpu="7"), pod("a/p", "m"))
    parent, fork, placed = pipeline.evaluation.scheduler, pipeline.scheduler, []
    for number, (cpu, replicas, spreads) in enumerate(workloads):
        model = pod("a/x", cpu=cpu, memory="1", labels={"app": "web"}, topologySpreadConstraints=spread(ZONE) * spreads)
        wanted = [replace(decoded(model), name=f"{number}-{position}") for position in range(replicas)]
        placed += (now := pipeline.place(wanted))
        assert len(now) == replicas or not fork.evaluate(wanted[-1]).fits
    counted = [sum(bound.requests["cpu"] for bound in fork.state.pods_on(position)) for position in (0, 1)]
    assert fork.state.count(REQUESTED, "cpu").tolist() == counted
    assert counted[0] <= 4000 and counted[1] <= 7000
    for bound in placed:
        fork.evict(bound)
    assert parent.state.count(REQUESTED, "cpu").tolist() == fork.state.count(REQUESTED, "cpu").tolist() == [1000, 0]


def test_a_node_table_is_freed_without_the_garbage_collector():
    node_table = NodeTable([decoded(zoned_node("n"))])
    assert node_table.domains("x") is node_table.domains("x")
    gone, node_table = weakref.ref(node_table), None
    assert gone() is None
