"""How many pods a release has: autoscalers, Argo Rollouts, hooks, and kinds that Ullage does not model."""

import pytest

from tests.gate.objects import autoscaler, borrowing_rollout, custom, hook, owned_by, rollout, running_pods
from tests.manifests import affinity_terms, deployment, manifest, node, pod, required_affinity, workload, zoned_node

NODE = node("n", cpu="4")
ROLLOUT_HASH = "rollouts-pod-template-hash"


@pytest.mark.parametrize(
    ("replicas", "minimum", "expected"), [(None, 4, 4), (None, 5, 5), (1, 5, 5), (3, 2, 3), (0, 5, 0)]
)
@pytest.mark.parametrize("is_in_cluster", [False, True])
def test_an_autoscaler_sets_the_least_number_of_replicas(gate, replicas, minimum, expected, is_in_cluster):
    web = deployment("a/web", replicas)
    scaler = autoscaler("web", minimum)
    result = gate([NODE, scaler], web) if is_in_cluster else gate([NODE], web, scaler)
    assert (result.replicas, result.status) == ({"a/web": expected}, int(expected > 4))
    assert len(result.whatif["placed"]) + len(result.whatif["unplaced"]) == expected


def test_a_workload_that_is_above_its_minimum_keeps_its_replicas(gate):
    cluster = [NODE, *running_pods("web", 3, cpu="500m")]
    assert gate(cluster, deployment("a/web", None, cpu="400m"), autoscaler("web", 2)).replicas == {"a/web": 3}


def test_a_scaled_object_of_keda_counts_as_an_autoscaler(gate):
    scaled = custom("keda.sh/v1alpha1", "ScaledObject", scaleTargetRef={"name": "web"}, minReplicaCount=5)
    result = gate([NODE], deployment("a/web", None), scaled)
    assert (result.status, result.replicas) == (1, {"a/web": 5})


@pytest.mark.parametrize(("target", "minimum", "status"), [("web", 2, 0), ("web", 4, 0), ("web", 5, 1), ("x", 2, 3)])
def test_an_autoscaler_alone_scales_a_workload_of_the_cluster(gate, target, minimum, status):
    assert gate([NODE, *running_pods("web", 2)], autoscaler(target, minimum)).status == status


@pytest.mark.parametrize(("replicas", "status"), [(4, 0), (5, 1)])
def test_a_rollout_has_its_own_template_or_borrows_one(gate, replicas, status):
    lender = deployment("a/base", 0)
    borrower = borrowing_rollout("a/web", replicas, "base")
    assert gate([NODE], rollout("a/web", replicas)).status == status
    assert gate([NODE], rollout("a/web", None), autoscaler("web", replicas, "Rollout")).status == status
    assert gate([NODE], lender, borrower).status == status
    assert gate([NODE, lender], borrower).status == status
    assert gate([NODE, borrower], lender).status == status


def test_a_rollout_whose_template_is_nowhere_is_not_known_to_fit(gate):
    result = gate([NODE], borrowing_rollout("a/web", 1, "base"))
    assert (result.status, result.both_say("it uses the template of Deployment base")) == (3, True)


STEPS = [{"setWeight": weight} for weight in (30, 60, 90)]


@pytest.mark.parametrize(
    ("strategy", "status"),
    [
        ({"canary": {}}, 0),
        ({"blueGreen": {"activeService": "web"}}, 1),
        ({"canary": {"trafficRouting": {"istio": {}}, "steps": STEPS}}, 1),
        ({"canary": {"trafficRouting": {"istio": {}}, "steps": STEPS, "dynamicStableScale": True}}, 0),
    ],
)
def test_a_rollout_needs_room_for_the_surge_of_its_strategy(gate, strategy, status):
    cluster = [NODE, *running_pods("web", 3, ROLLOUT_HASH)]
    assert gate(cluster, rollout("a/web", 3, strategy, cpu="900m")).status == status


def test_a_rollout_may_stall_on_the_way_or_get_room_by_scaling_down(gate):
    scaled_up = deployment("a/web", 4, {"rollingUpdate": {"maxUnavailable": 1}}, cpu="900m")
    assert gate([NODE, *running_pods("web", 2, cpu="2")], scaled_up).status == 1
    assert gate([NODE, *running_pods("web", 4)], deployment("a/web", 2, cpu="900m")).status == 0


def test_a_first_blue_green_release_needs_no_surge(gate):
    assert gate([NODE], rollout("a/web", 4, {"blueGreen": {}})).status == 0


def test_an_unchanged_template_without_room_for_a_rollout_is_not_known_to_fit(gate):
    assert gate([NODE, *running_pods("web", 2)], deployment("a/web", 2)).status == 0
    assert gate([NODE, *running_pods("web", 1, cpu="3")], deployment("a/web", 1, cpu="3")).status == 3
    cordoned = node("n", unschedulable=True)
    assert gate([cordoned, *running_pods("web", 2)], deployment("a/web", 2, {"type": "Recreate"})).status == 3


def test_a_workload_may_need_the_rest_of_its_release(gate):
    near_cache = deployment("a/web", 1, affinity=required_affinity("podAffinity", affinity_terms("cache")))
    assert gate([zoned_node("n")], near_cache, deployment("a/cache", 1)).status == 0
    assert gate([NODE, *running_pods("old", 4)], deployment("a/web", 2), deployment("a/old", 0)).status == 0


@pytest.mark.parametrize("events", ["test", "test-success", "pre-delete", "post-delete, pre-rollback"])
def test_a_hook_that_an_install_does_not_run_is_skipped(gate, events):
    result = gate([NODE], deployment("a/web", 1), hook(pod("a/check", cpu="9"), events))
    assert (result.status, result.replicas, result.both_say("Pod check")) == (0, {"a/web": 1}, True)


@pytest.mark.parametrize(
    ("events", "cpu", "status"),
    [("pre-install,pre-upgrade", "3", 0), ("pre-upgrade", "9", 1), ("post-install", "3", 1), ("post-install", "1", 0)],
)
def test_only_a_hook_that_runs_afterwards_shares_the_room(gate, events, cpu, status):
    migration = hook(workload("Job", "a/migrate", 1, cpu=cpu), events)
    assert gate([NODE], deployment("a/web", 3), migration).status == status


def test_the_hooks_of_argo_cd_are_read_too(gate):
    migration = hook(workload("Job", "a/migrate", 1, cpu="3"), "PreSync", "argocd.argoproj.io/hook")
    assert gate([NODE], deployment("a/web", 3), migration).status == 0


TEMPLATE = deployment("a/web", 1)["spec"]["template"]


@pytest.mark.parametrize(
    "unknown",
    [
        custom("apps.kruise.io/v1beta1", "StatefulSet", template=TEMPLATE),
        custom("serving.knative.dev/v1", "Service", template=TEMPLATE),
        custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[{"template": {"spec": {"template": TEMPLATE}}}]),
        custom("keda.sh/v1alpha1", "ScaledJob", jobTargetRef={"template": TEMPLATE}),
        custom("extensions/v1beta1", "Deployment", template=TEMPLATE),
        custom("postgresql.cnpg.io/v1", "Cluster", instances=3),
        custom("monitoring.coreos.com/v1", "Prometheus"),
        custom("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        custom("kubevirt.io/v1", "VirtualMachine", template={"spec": {"domain": {"memory": {"guest": "9000Gi"}}}}),
        custom("tekton.dev/v1", "PipelineRun", pipelineRef={"name": "build"}),
    ],
    ids=lambda document: document["kind"],
)
def test_what_may_make_pods_is_never_known_to_fit(gate, unknown):
    assert gate([NODE], unknown).status == 3
    result = gate([NODE], deployment("a/web", 1), unknown)
    assert (result.status, result.both_say(f"whether {unknown['kind']} custom makes pods")) == (3, True)
    assert gate([NODE], deployment("a/web", 5), unknown).status == 1


def test_what_makes_no_pods_does_not_spoil_the_answer(gate):
    harmless = [
        custom("monitoring.coreos.com/v1", "ServiceMonitor", endpoints=[{"port": "web"}]),
        custom("cert-manager.io/v1", "Issuer", acme={"solvers": [{"http01": {"ingress": {"podTemplate": {}}}}]}),
        custom("kyverno.io/v1", "Policy", rules=[{"validate": {"pattern": TEMPLATE}}]),
        custom("dns.example.com/v1", "Record", address="192.0.2.1"),
        manifest("ConfigMap", "a/settings", data={"replicas": "3", "image": "x"}),
    ]
    result = gate([NODE], deployment("a/web", 1), *harmless)
    assert (result.status, result.why["verdict"]) == (0, "Fits: 1 pod of 1 workload")
    assert result.why["notes"] == ["assumed to make no pods, as nothing in them describes one: Record custom"]
    alone = gate([NODE], *harmless)
    assert (alone.status, alone.why["verdict"]) == (0, "Fits: the manifest holds nothing that makes pods")


def operator_cluster(*names):
    """Return a Database resource that owns a StatefulSet of each name, with one pod each."""
    objects = [NODE]
    for name in names:
        objects.append(owned_by(workload("StatefulSet", f"a/{name}", 1), "Database", "main", "db.example.com/v1"))
        objects.append(owned_by(pod(f"a/{name}-0", "n"), "StatefulSet", name))
    return objects


@pytest.mark.parametrize(
    ("cluster", "name"),
    [
        ([NODE, *running_pods("web", 1)], "rs/a/web-h"),
        ([NODE, *running_pods("web", 1, ROLLOUT_HASH)], "rollout/a/web"),
        ([NODE, owned_by(pod("a/main-1", "n"), "Cluster", "main", "db.example.com/v1")], "clusters/a/main"),
        (operator_cluster("shard"), "database.db.example.com/a/main"),
    ],
)
def test_a_what_if_can_name_any_owner(ullage, dump, cluster, name):
    def whatif(*change):
        return ullage("whatif", "--from", dump(*cluster), *change, "-o", "json").json

    scaled = whatif("--scale", f"{name}=5")
    assert (len(scaled["placed"]), len(scaled["unplaced"])) == (3, 1)
    assert whatif("--max-copies", name)["copies"] == 3
    assert [whatif("--requests", f"{name}:cpu={cpu}")["fits"] for cpu in (2, 5)] == [True, False]


def test_an_owner_of_several_workloads_is_not_guessed_at(ullage, dump):
    result = ullage("whatif", "--from", dump(*operator_cluster("x", "y")), "--scale", "Database/a/main=2")
    assert result.status == 2
    assert "name one of them: StatefulSet/a/x, StatefulSet/a/y" in result.err


def test_a_copy_of_a_release_has_the_replicas_of_its_autoscaler_and_no_tests(ullage, dump):
    web = deployment("a/web", None, cpu="500m", memory="1Mi")
    cache = deployment("a/cache", 1, cpu="500m", memory="1Mi")
    release = dump(web, autoscaler("web", 3), cache, hook(pod("a/check", cpu="9"), "test"), name="release.json")
    assert ullage("whatif", "--from", dump(NODE), "--max-copies", release, "-o", "json").json["copies"] == 2
