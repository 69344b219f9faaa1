"""What blocks a drain, and the pods that a drain should not take lightly."""

import pytest

from tests.manifests import manifest, workload, zoned_node
from tests.whatif.conftest import homes, member

NODES = zoned_node("m"), zoned_node("n")
DISRUPTION = [{"type": "DisruptionTarget"}]


def budget(name="web", allowed=0, **spec):
    status = {"disruptionsAllowed": allowed}
    return manifest("PodDisruptionBudget", f"a/{name}", spec={"selector": {}} | spec, status=status)


def test_a_blocked_drain_says_so_first_and_fails_a_pipeline(ullage, dump):
    printed = ullage("whatif", "--from", dump(*NODES, member("a/web-1", "m"), budget()), "--drain=m")
    first, second, *_ = printed.out.splitlines()
    assert first.startswith("Blocked: budget a/web") and "web-1" in first
    assert (second, printed.status) == ("If no budget blocked it: fits: 1 pod placed", 1)


def test_two_budgets_block_a_drain_although_each_allows_it(whatif):
    answer = whatif([*NODES, member("a/web-1", "m"), budget("x", 1), budget("y", 1)], "--drain=m")
    assert answer["fits"] is False and answer["blocked"][0].startswith("several budgets (x, y) select a/web-1")


@pytest.mark.parametrize(("rule", "fits"), [({"minAvailable": 1}, True), ({"maxUnavailable": 0}, False)])
def test_scaling_up_first_unblocks_a_drain_if_the_budget_is_a_minimum(whatif, rule, fits):
    cluster = *NODES, member("a/web-1", "m"), budget(**rule)
    assert whatif(cluster, "--scale=deploy/a/web=2", "--drain=m")["fits"] is fits


def test_an_outage_uses_up_the_budget_that_a_drain_needs(whatif):
    pods = member("a/web-1", "m"), member("a/web-2", "o", tolerations=[{"operator": "Exists"}])
    cluster = *NODES, zoned_node("o"), *pods, budget(allowed=1, minAvailable=1)
    assert not whatif(cluster, "--drain=m")["blocked"] and whatif(cluster, "--drain=m", "--lose=o")["blocked"]


def test_a_budget_without_a_status_may_block_the_drain(whatif):
    unknown = manifest("PodDisruptionBudget", "a/web", spec={"selector": {}})
    assert whatif([*NODES, member("a/web-1", "m"), unknown], "--drain=m")["fits"] is None


@pytest.mark.parametrize(
    ("annotation", "value", "is_caution"),
    [
        ("karpenter.sh/do-not-disrupt", "true", True),
        ("karpenter.sh/do-not-disrupt", "false", False),
        ("karpenter.sh/do-not-evict", "true", True),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false", True),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "true", False),
    ],
)
def test_a_mark_against_eviction_is_named_with_its_pod(whatif, annotation, value, is_caution):
    marked = member("a/web-1", "m")
    marked["metadata"]["annotations"] = {annotation: value}
    answer = whatif([*NODES, marked], "--drain=m")
    assert answer["fits"] and (f"a/web-1 is marked {annotation}={value}" in str(answer["cautions"])) is is_caution


@pytest.mark.parametrize(
    ("spec", "failed", "retries"),
    [
        ({}, 0, True),
        ({"backoffLimit": 0}, 0, False),
        ({"backoffLimit": 1}, 0, False),
        ({"backoffLimit": 2}, 0, True),
        ({}, 5, False),
        ({"backoffLimitPerIndex": 0}, 0, False),
        ({"backoffLimitPerIndex": 1}, 9, True),
        (
            {"backoffLimit": 0, "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": DISRUPTION}]}},
            0,
            True,
        ),
        ({"podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": DISRUPTION}]}}, 0, False),
    ],
)
def test_a_job_replaces_its_two_evicted_pods_only_if_it_may_retry_both(whatif, spec, failed, retries):
    job = workload("Job", "a/work", 2) | {"status": {"active": 2, "failed": failed}}
    job["spec"] |= spec
    answer = whatif([*NODES, job, member("a/work-1", "m", "Job"), member("a/work-2", "m", "Job")], "--drain=m")
    assert len(homes(answer)) == (2 if retries else 0)
    assert ("a/work-1, a/work-2 would not be created again" in str(answer["cautions"])) is not retries


def test_pods_that_run_once_are_named(whatif):
    driver = member("a/etl-driver", "m", "SparkApplication")
    driver["metadata"]["labels"]["spark-role"] = "driver"
    answer = whatif([*NODES, driver, member("a/build-1", "m", "TaskRun", restartPolicy="Never")], "--drain=m")
    assert answer["verdicts"] == ["Fits: 1 pod placed, but some pods would not come back"]
    assert answer["cautions"][0].startswith("1 Spark driver would be lost (a/etl-driver)")
    assert answer["cautions"][1].startswith("a/build-1 may not come back")
