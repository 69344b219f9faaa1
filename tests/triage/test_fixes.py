"""What a fix must never do, and what it must say. That each kind works is tested on the real servers."""

import json
import shlex
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tests.manifests import (
    GI,
    NOW,
    container,
    decoded,
    deployment,
    manifest,
    pod,
    quota,
    sidecar,
    snapshot_of,
    taint,
    throttle,
    throttle_amount,
    workload,
    zoned_node,
)
from ullage.framework.amounts import manifest_quantity, round_amounts_below
from ullage.framework.status import Blocker
from ullage.model.metrics import Metrics
from ullage.model.quantity import parse_quantity
from ullage.quota.fixes import RaiseQuota
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.search import find_fixes
from ullage.triage.pending import pending_workloads


def web(nodes, marks=None, strategy=None, **template):
    """A Deployment with one pod on each of `nodes`; None is one that waits."""
    made = deployment("a/web", len(nodes), strategy, **template)
    made["metadata"]["annotations"] = marks or {}
    owner = {"kind": "ReplicaSet", "name": "web-5d", "controller": True}
    pods = [
        pod(f"a/web-{at}", on, labels={"app": "web", "pod-template-hash": "5d"}, **template)
        for at, on in enumerate(nodes)
    ]
    return [made, *(one | {"metadata": one["metadata"] | {"ownerReferences": [owner]}} for one in pods)]


def fixes(*documents, used=None, kubectl=("kubectl",)):
    snapshot = replace(snapshot_of(*documents), metrics=used and Metrics("prometheus", NOW, used, {}))
    judge = Explainer(snapshot, NOW)
    return {fix.summary: fix for fix in find_fixes(judge, pending_workloads(judge)[0], kubectl).found}


@pytest.mark.parametrize(
    "key",
    [
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/master",
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/disk-pressure",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "ToBeDeletedByClusterAutoscaler",
        "node.cluster.x-k8s.io/uninitialized",
        "kubernetes.io/arch",
    ],
)
def test_some_taints_are_never_tolerated(key):
    assert set(fixes(zoned_node("n", taints=[taint(key)]), *web([None]))) <= {"add 1 node like n (a)"}


@pytest.mark.parametrize(
    "mark",
    [
        {
            "spec": {
                "unschedulable": True,
                "taints": [taint("DeletionCandidateOfClusterAutoscaler", "1", "PreferNoSchedule")],
            }
        },
        {"metadata": {"name": "n", "deletionTimestamp": "2026-01-15T11:00:00Z"}},
        {"status": zoned_node("n", ready="Unknown")["status"]},
    ],
)
def test_a_node_that_is_leaving_or_ill_is_not_uncordoned(mark):
    assert "uncordon n" in fixes(zoned_node("n", unschedulable=True), *web([None]))
    assert "uncordon n" not in fixes(zoned_node("n", unschedulable=True) | mark, *web([None]))


@pytest.mark.parametrize(("used", "offered"), [(3, True), (4.5, False), (None, False)])
def test_memory_is_not_cut_below_its_use_nor_where_that_is_unknown(used, offered):
    documents = zoned_node("n"), *web(["n", None], strategy={"type": "Recreate"}, memory="5Gi")
    found = fixes(*documents, used=used and {"a/web-0": {"memory": int(used * GI * 1000)}})
    assert ("lower the memory request from 5Gi to 4Gi" in found) == offered
    assert any("memory" in summary for summary in found) == offered


def test_two_obstacles_give_one_fix_with_two_steps():
    held = throttle("a/t", {"cpu": "1"}, {"cpu": "1"})
    fix, *_ = fixes(zoned_node("n", unschedulable=True), held, *web([None, None])).values()
    assert (fix.steps, fix.restarts) == (["raise throttle t: cpu from 1 to 3", "uncordon n"], 0)


def test_waiting_for_an_override_comes_first_and_only_if_it_is_enough():
    def first(cpu):
        override = {"begin": "2026-01-15T15:00:00Z", "threshold": throttle_amount(cpu=cpu)}
        return next(
            iter(
                fixes(
                    zoned_node("n"), throttle("a/t", {"cpu": "1"}, {"cpu": "1"}, [override]), *web([None] * 2)
                ).values()
            )
        )

    assert (first("3").summary, first("3").commands) == (
        "wait 3h, until the throttle's threshold changes at Thu 15:00 UTC",
        [],
    )
    assert first("2").summary == "raise throttle t: cpu from 1 to 3"


def test_waiting_for_a_pod_that_is_on_its_way_out():
    def leaving(at):
        made = pod("a/old", "n", cpu="4")
        return made | {"metadata": made["metadata"] | {"deletionTimestamp": f"2026-01-15T{at}:00Z"}}

    assert (
        next(iter(fixes(zoned_node("n"), leaving("12:01"), *web([None])))) == "wait for 1 terminating pod to go from n"
    )
    assert list(fixes(zoned_node("n"), leaving("09:00"), *web([None]))) == ["add 1 node like n (a)"]


@pytest.mark.parametrize(
    ("marks", "more", "caution"),
    [
        ({"meta.helm.sh/release-name": "r"}, [], "Helm will undo"),
        ({"argocd.argoproj.io/tracking-id": "r"}, [], "Argo CD will undo"),
        ({"kustomize.toolkit.fluxcd.io/name": "r"}, [], "Flux will undo"),
        ({}, [("VerticalPodAutoscaler", "targetRef")], "sets its requests"),
        ({}, [("HorizontalPodAutoscaler", "scaleTargetRef")], "may add replicas"),
    ],
)
def test_it_says_who_else_owns_the_field(marks, more, caution):
    scalers = [manifest(kind, "a/s", spec={field: {"kind": "Deployment", "name": "web"}}) for kind, field in more]
    (fix,) = fixes(zoned_node("n"), *web([None], marks, cpu="5"), *scalers).values()
    assert [caution in text for text in fix.cautions] == [True]


def test_an_immutable_field_says_so():
    (fix,) = fixes(zoned_node("n"), pod("a/p", nodeSelector={"disk": "ssd"})).values()
    assert "immutable" in fix.cautions[0]


def test_an_injected_sidecar_is_counted_but_not_patched():
    made, waiting = web([None], cpu="4")
    waiting["spec"]["initContainers"] = [sidecar(cpu="500m")]
    (fix,) = fixes(zoned_node("n"), made, waiting).values()
    patched = json.loads(fix.commands[0][-1])["spec"]["template"]["spec"]
    assert patched == {"containers": [{"name": "app", "resources": {"requests": {"cpu": "3500m"}}}]}


def test_a_cut_keeps_to_the_limit_range_and_is_shared():
    bounds = manifest("LimitRange", "a/l", spec={"limits": [{"type": "Container", "min": {"cpu": "3"}}]})
    two = web([None], containers=[container("x", cpu="6"), container("y", cpu="4")])
    assert list(fixes(zoned_node("n", cpu="5"), *two)) == ["lower the cpu request of x to 3 and of y to 2"]
    assert not fixes(zoned_node("n", cpu="5"), bounds, *two)


def test_a_paused_rollout_is_not_patched():
    made, waiting = web([None], cpu="5")
    made["spec"]["paused"] = True
    assert not fixes(zoned_node("n"), made, waiting)


def test_names_stay_words_in_a_shell():
    kubectl = "kubectl", "--context=it's; $(odd)"
    fix, *_ = fixes(zoned_node("-n `x`", unschedulable=True), *web([None]), kubectl=kubectl).values()
    assert shlex.split(fix.script) == [*kubectl, "uncordon", "node/-n `x`"]


def test_rivals_for_the_room_are_mentioned():
    fix = fixes(zoned_node("n", unschedulable=True), *web([None, None]), pod("a/other"))["uncordon n"]
    assert fix.cautions[-1] == "1 other waiting pod may take the room first."


@given(st.sampled_from(["cpu", "memory", "example.com/gpu"]), st.integers(1, 10**16))
def test_round_amounts_descend_and_are_written_exactly(resource, amount):
    amounts = list(round_amounts_below(resource, amount))
    assert [amount, *amounts] == sorted({amount, *amounts}, reverse=True)
    assert all(0 < size == parse_quantity(manifest_quantity(resource, size)) for size in amounts[:20] + amounts[-20:])


def owned(made, kind, version="apps/v1", **labels):
    made["metadata"]["ownerReferences"] = [{"apiVersion": version, "kind": kind, "name": "web", "controller": True}]
    made["metadata"]["labels"] |= labels
    return made


def test_rounding_each_container_does_not_cut_below_what_is_used():
    both = [container("x", memory="3Gi"), container("y", memory="2Gi")]
    documents = zoned_node("n", memory="8000Mi"), *web(["n", None], strategy={"type": "Recreate"}, containers=both)
    assert not any("memory" in fix for fix in fixes(*documents, used={"a/web-0": {"memory": 4050 * 2**20 * 1000}}))


@pytest.mark.parametrize(
    ("strategy", "ready", "expected"),
    [
        ({}, "True", ["replace the pods that were made from an earlier template, and uncordon n"]),
        ({"rollingUpdate": {"partition": 2}}, "True", []),
        ({}, "False", []),
    ],
)
def test_a_stateful_set_s_outdated_pod_must_be_deleted_and_must_come_back(strategy, ready, expected):
    made = workload("StatefulSet", "a/web", 2) | {"status": {"replicas": 2, "updateRevision": "new"}}
    made["spec"]["updateStrategy"] = strategy
    running = pod("a/web-0", "m", status={"conditions": [{"type": "Ready", "status": ready}]})
    pods = running, pod("a/web-1", nodeSelector={"disk": "typo"})
    old = (owned(one, "StatefulSet", **{"controller-revision-hash": "old"}) for one in pods)
    found = fixes(zoned_node("m", cpu="1"), zoned_node("n", unschedulable=True), made, *old)
    assert [summary for summary in found if "add" not in summary] == expected


@pytest.mark.parametrize(("kind", "version"), [("Job", "batch.volcano.sh/v1alpha1"), ("CloneSet", "apps.kruise.io/v1")])
def test_another_project_s_workload_gets_no_command_and_no_count_of_restarts(kind, version):
    pods = (owned(pod(f"a/web-{at}", on, cpu="3"), kind, version) for at, on in enumerate(["n", None]))
    fix = fixes(zoned_node("n"), *pods)["lower the cpu request from 3 to 1"]
    assert (fix.commands, fix.restarts) == ([], None)


def test_a_fix_for_a_rollout_must_fit_beside_its_old_pods():
    def found(cpu):
        pods = (
            owned(pod(f"a/web-{at}", on, cpu="3"), "Rollout", "argoproj.io/v1") for at, on in enumerate(["n", None])
        )
        return {summary: fix for summary, fix in fixes(zoned_node("n", cpu=cpu), *pods).items() if "add" not in summary}

    assert not found("4")
    fix = found("5")["lower the cpu request from 3 to 1"]
    assert (fix.commands, fix.restarts) == ([], None)


def test_a_job_that_has_finished_work_is_not_made_again():
    made = workload("Job", "a/web", 1, nodeSelector={"disk": "ssd"})
    waiting = owned(pod("a/web-x", nodeSelector={"disk": "ssd"}), "Job", "batch/v1")
    made["spec"]["completions"] = 5
    assert [
        bool(fixes(zoned_node("n"), made | {"status": {"active": 1, "succeeded": n}}, waiting)) for n in (0, 2)
    ] == [
        True,
        False,
    ]


def test_a_surge_pod_is_not_sent_away_from_its_attached_volume():
    disk = {"accessModes": ["ReadWriteOnce"], "volumeName": "v"}
    storage = (
        manifest("PersistentVolumeClaim", "a/c", spec=disk, status={"phase": "Bound"}),
        manifest("PersistentVolume", "v"),
    )
    volumes = [{"name": "c", "persistentVolumeClaim": {"claimName": "c"}}]
    made, old, new = web(["m", None], cpu="3", volumes=volumes)
    made["spec"]["replicas"], old["metadata"]["labels"]["pod-template-hash"] = 1, "4c"
    old["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web-4c", "controller": True}]
    found = fixes(zoned_node("m"), zoned_node("n", unschedulable=True), *storage, made, old, new)
    assert next(iter(found)) == "let its rollout have 1 pod unavailable"
    assert not any("uncordon" in summary or "add" in summary for summary in found)


def test_only_exits_that_matter_are_awaited():
    leaving = [pod(f"a/old-{name}", name, cpu="4") for name in "mn"]
    for made in leaving:
        made["metadata"]["deletionTimestamp"] = "2026-01-15T12:01:00Z"
    found = fixes(
        zoned_node("m", taints=[taint("node-role.kubernetes.io/master")]), zoned_node("n"), *leaving, *web([None])
    )
    assert next(iter(found)) == "wait for 1 terminating pod to go from n"


def test_a_limit_that_is_raised_twice_over_is_told_from_where_it_stands():
    standing = decoded(quota("a/q", {"cpu": "2400m"}, {"cpu": "2"}))
    blocker = Blocker(standing.kind, standing.key)
    first = RaiseQuota(blocker, {"cpu": 2800}, standing, standing)
    raised = structs.replace(standing, enforced=first.limits)
    assert (
        RaiseQuota(blocker, {"cpu": 2900}, raised, raised).merged_with(first).summary
        == "raise quota q: cpu from 2.4 to 2.9"
    )
