"""An explanation goes the last step: it names the thing to change, and not only the filter that fails."""

import pytest

from tests.manifests import (
    NOW,
    container,
    decoded,
    manifest,
    pod,
    quota,
    snapshot_of,
    spread,
    taint,
    zoned_node,
)
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import explain
from ullage.triage.findings import findings
from ullage.triage.fixes.search import find_fixes
from ullage.triage.pending import pending_workloads

GPU = "nvidia.com/gpu"
HOSTNAME = "kubernetes.io/hostname"
COMPUTE_TYPE = "eks.amazonaws.com/compute-type"


def diagnose(*documents):
    """Return the explanation of the one pending workload, and its fixes."""
    explainer = Explainer(snapshot_of(*documents), NOW)
    (pending,) = pending_workloads(explainer)
    return pending.explanation, find_fixes(explainer, pending)


def pod_wanting(resource, amount="1", name="a/train", **options):
    return pod(name, containers=[container(**{resource: amount})], **options)


@pytest.mark.parametrize(
    ("wanted", "offered", "is_renamed"),
    [
        (GPU, "nvidia.com/gpu.shared", True),
        (GPU, "nvidia.com/mig-1g.5gb", True),
        ("nvidia.com/gpus", GPU, True),
        ("aws.amazon.com/neuron", "aws.amazon.com/neuroncore", True),
        (GPU, "amd.com/gpu", False),
    ],
)
def test_a_sibling_resource_is_named_with_what_is_free(wanted, offered, is_renamed):
    explanation, fixes = diagnose(
        zoned_node("cpu"),
        zoned_node("gpu", more={offered: "4"}),
        pod_wanting(offered, name="a/other", on="gpu"),
        pod_wanting(wanted),
    )
    assert explanation.cause.endswith(f"the node has none, but it has 3 free {offered} (nearest: gpu)")
    expected = [f"ask for {offered} instead of {wanted}"] if is_renamed else []
    assert [fix.summary for fix in fixes.found] == expected


def test_another_device_of_the_same_vendor_is_no_sibling():
    explanation, _ = diagnose(zoned_node("n", more={"example.com/tun": "9"}), pod_wanting("example.com/kvm"))
    assert "tun" not in explanation.cause


def test_a_tainted_node_with_the_device_is_nearer_than_a_node_without_it():
    nodes = zoned_node("cpu"), zoned_node("gpu", more={GPU: "1"}, taints=[taint(GPU)])
    explanation, _ = diagnose(*nodes, pod_wanting(GPU))
    assert explanation.cause.endswith("(nearest: gpu)")


@pytest.mark.parametrize("healthy", [0, 1])
def test_unhealthy_devices_are_counted_and_are_a_finding(healthy):
    broken = zoned_node("gpu", more={GPU: str(healthy)})
    broken["status"]["capacity"] = broken["status"]["capacity"] | {GPU: "4", "cpu": "5"}
    documents = zoned_node("cpu"), broken, pod_wanting(GPU, "2")
    explanation, fixes = diagnose(*documents)
    assert explanation.cause.endswith(f"({4 - healthy} present but unhealthy) (nearest: gpu)")
    assert "device plugin" in fixes.notes[0]
    (finding,) = findings(snapshot_of(*documents), NOW, [])
    assert finding.summary == f"{4 - healthy} of 4 {GPU} unhealthy; check its device plugin"


def limit_range(name, **item):
    return manifest("LimitRange", f"a/{name}", spec={"limits": [{"type": "Container", **item}]})


@pytest.mark.parametrize(
    ("documents", "requests", "expected"),
    [
        ([limit_range("big", defaultRequest={"cpu": "6", "memory": "1Gi"})], {}, "no cpu request, and got 6"),
        ([limit_range("big", default={"cpu": "1"})], {"cpu": "2"}, "no cpu limit, and got 1"),
        (
            [
                limit_range("big", default={"memory": "2Gi"}),
                quota("a/q", {"limits.memory": "1Gi"}, {"limits.memory": "0"}),
            ],
            {"memory": "1Gi"},
            "no memory limit, and got 2Gi",
        ),
    ],
)
def test_a_default_that_stops_a_new_pod_names_its_limit_range(documents, requests, expected):
    unrelated = limit_range("another", defaultRequest={"ephemeral-storage": "1Mi"})
    snapshot = snapshot_of(zoned_node("n", more={"ephemeral-storage": "1Gi"}), unrelated, *documents)
    pipeline = Explainer(snapshot, NOW).new_pipeline()
    template = decoded(pod("a/web", containers=[container(**requests)]))
    explanation = explain(pipeline, pipeline.admit(template, "web"))
    assert explanation.cautions == (f"container app sets {expected} as the default of LimitRange a/big",)


def test_a_request_that_merely_equals_the_default_is_not_blamed_on_the_limit_range():
    explanation, _ = diagnose(zoned_node("n"), limit_range("big", defaultRequest={"cpu": "6"}), pod("a/web", cpu="6"))
    assert explanation.cautions == ()


@pytest.mark.parametrize("is_tainted", [True, False])
def test_an_empty_spread_domain_is_named_if_a_taint_closes_it(is_tainted):
    options = {"labels": {"app": "web"}, "topologySpreadConstraints": spread(HOSTNAME)}
    empty = zoned_node("empty", cpu="100m", taints=[taint("node-role.kubernetes.io/master")] if is_tainted else [])
    explanation, fixes = diagnose(empty, zoned_node("n"), pod("a/first", "n", **options), pod("a/second", **options))
    assert ("the minimum is 0 (tainted empty counts as the emptiest domain)" in explanation.cause) == is_tainted
    assert (fixes.found[0].summary == "set nodeTaintsPolicy: Honor on its spread by hostname") == is_tainted


@pytest.mark.parametrize("tolerations", [[], [{"operator": "Exists"}]])
def test_a_pod_beside_fargate_nodes_needs_a_profile_and_no_copy_of_them(tolerations):
    fargate = zoned_node(
        "f", labels={COMPUTE_TYPE: "fargate"}, more={"pods": "1"}, taints=[taint(COMPUTE_TYPE, "fargate")]
    )
    waiting = pod("a/dns", tolerations=tolerations)
    waiting["metadata"]["annotations"] = {COMPUTE_TYPE: "ec2"}
    _, fixes = diagnose(fargate, pod("b/other", "f"), waiting)
    assert not fixes.found
    assert (
        f"Fargate profile select these pods in namespace a, remove their annotation {COMPUTE_TYPE}" in fixes.notes[-1]
    )


def test_a_pool_for_critical_addons_is_not_the_control_plane():
    system = zoned_node("system", taints=[taint("CriticalAddonsOnly", "true")])
    explanation, fixes = diagnose(system, pod("a/web"))
    assert (explanation.nodes.ranking.node_counts, fixes.found) == ([("tainted CriticalAddonsOnly", 1)], [])
    addon = pod("a/dns", tolerations=[{"key": "CriticalAddonsOnly", "operator": "Exists"}])
    _, fixes = diagnose(system, pod("a/full", "system", cpu="4"), addon)
    assert [fix.summary for fix in fixes.found] == ["add 1 node like system (a)"]


def test_a_node_without_allocatable_says_so():
    explanation, _ = diagnose(manifest("Node", "n"), pod("a/web"))
    assert "the node reports no allocatable amount" in explanation.cause
