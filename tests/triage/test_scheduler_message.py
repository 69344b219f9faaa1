"""The real scheduler's message, as versions 1.28 to 1.34 word it."""

import pytest

from tests.manifests import NOW, decoded, manifest, node, node_selector_for, pod, snapshot_of, taint, unschedulable_pod
from tests.volumes.objects import bound_claim, claims
from ullage.triage.describe import LineMark, explanation_lines
from ullage.triage.explainer import Explainer

PREEMPTION = "preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling."
TAILS = [
    "",
    f" {PREEMPTION}",
    f" {PREEMPTION}.",
    f" no new claims to deallocate, {PREEMPTION}",
    f" still not schedulable, {PREEMPTION}",
    " preemption: not eligible due to preemptionPolicy=Never.",
    " not found",
]


def explained(reasons, *objects, tail="", **more):
    waiting = unschedulable_pod("a/p", f"0/2 nodes are available: {reasons}.{tail}", **more)
    return Explainer(snapshot_of(node("m"), node("n"), *objects), NOW).explain_pod(decoded(waiting))


def storage(volume_spec=None, claim_spec=None):
    volume, claim = bound_claim("x")
    volume["spec"] |= volume_spec or {}
    claim["spec"] |= claim_spec or {}
    return [volume, claim]


ONLY_N = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}]}
PINNED = {"cpu": "9", "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ONLY_N}}}
WITH_CLAIM = {"volumes": claims("x")}
TAINTED = [node("m", taints=[taint("one", "1")]), node("n", taints=[taint("example.com/two")])]
FAR_VOLUME = storage({"nodeAffinity": {"required": node_selector_for("zone", "In", "far")}})
TAKEN_VOLUME = [*storage(claim_spec={"accessModes": ["ReadWriteOncePod"]}), pod("a/old", "n", **WITH_CLAIM)]
UNBOUND = [manifest("PersistentVolumeClaim", "a/x")]


@pytest.mark.parametrize(
    ("reasons", "objects", "more"),
    [
        ("1 node(s) had untolerated taint {example.com/two: }, 1 node(s) had untolerated taint {one: 1}", TAINTED, {}),
        ("2 node(s) had volume node affinity conflict", FAR_VOLUME, WITH_CLAIM),
        (
            "2 node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
            TAKEN_VOLUME,
            WITH_CLAIM,
        ),
        ("pod has unbound immediate PersistentVolumeClaims", UNBOUND, WITH_CLAIM),
        ("2 pod has unbound immediate PersistentVolumeClaims", UNBOUND, WITH_CLAIM),
        ('persistentvolumeclaim "x" not found', [], WITH_CLAIM),
        ("1 Insufficient cpu", [], PINNED),
        ("1 Insufficient cpu, 1 node is filtered out by the prefilter result", [], PINNED),
        ("1 Insufficient cpu, 1 node(s) didn't satisfy plugin(s) [NodeAffinity]", [], PINNED),
    ],
)
def test_another_version_s_wording_is_no_disagreement(reasons, objects, more):
    for tail in TAILS:
        explanation = explained(reasons, *objects, tail=tail, **more)
        assert explanation.schedulable is False
        assert (explanation.differs_from_scheduler, explanation.not_evaluated) == (False, ()), tail


@pytest.mark.parametrize("cpu", ["1", "9"])
@pytest.mark.parametrize(
    "reason",
    [
        "2 cannot allocate all claims",
        "request gpu: device class gpus does not exist",
        "2 node(s) didn't match scheduler-enforced node affinity",
        "2 no licence is free. Ask the vendor",
        'error looking up persistentvolumeclaim "x" in a plugin',
    ],
)
def test_a_reason_that_is_not_modelled_is_the_answer(reason, cpu):
    explanation = explained(reason, tail=TAILS[3], cpu=cpu)
    assert explanation.cause == f"its scheduler says: {reason}"
    assert not explanation.schedulable
    assert not explanation.differs_from_scheduler
    lines = {line.name: line for line in explanation_lines(explanation)}
    assert lines["Nodes"].mark is not LineMark.PASSES
    assert lines["Scheduler"].text == f"0/2 nodes are available: {reason}."
