"""The space that a CSI driver reports for new volumes."""

import pytest

from tests.manifests import NOW, decoded, manifest, node, pod, snapshot_of
from tests.volumes.objects import DRIVER, HOSTNAME, claims, csi_node, free_space, storage_class, waiting_claim
from ullage.triage.explainer import Explainer

CLUSTER = [
    node("n", labels={HOSTNAME: "n"}),
    csi_node("n", 10),
    storage_class(),
    manifest("CSIDriver", DRIVER, spec={"storageCapacity": True}),
    waiting_claim("x", "10Gi"),
]


@pytest.mark.parametrize(
    ("reports", "room"),
    [
        ([free_space("n", "10Gi")], None),
        ([free_space("n", "9Gi")], "9Gi"),
        ([free_space("n", "50Gi", maximumVolumeSize="5Gi")], "5Gi"),
        ([free_space("other", "50Gi")], "0"),
        ([free_space("n", "50Gi", nodeTopology=None)], "0"),
    ],
)
def test_a_claim_needs_a_report_with_enough_space(reports, room):
    explanation = Explainer(snapshot_of(*CLUSTER, *reports), NOW).explain_pod(decoded(pod("a/p", volumes=claims("x"))))
    assert explanation.schedulable is (room is None)
    if room:
        assert explanation.summary == "0/1 nodes are available: 1 node(s) did not have enough free storage."
        assert explanation.cause == f"claim x: wants 10Gi, class c has room for {room} (nearest: n)"


def test_placed_pods_use_the_space_up(whatif):
    pods = [pod(f"a/{name}", volumes=claims(name)) for name in "xy"]
    objects = [*CLUSTER, waiting_claim("y", "10Gi"), free_space("n", "15Gi")]
    assert len(whatif(objects, add=pods)["unplaced"]) == 1
    assert whatif(objects, "--add-nodes=n=1", add=pods)["fits"]


def test_a_dump_without_the_reports(whatif):
    answer = whatif(CLUSTER, add=[pod("a/p", volumes=claims("x"))])
    assert answer["fits"] is None
    assert "the files hold no csistoragecapacities" in answer["not_evaluated"][0]
