"""Attach limits and conflicts between disks, in `why`, fixes and what-ifs."""

import pytest

from tests.manifests import NOW, decoded, manifest, node, pod, store_of, unschedulable_pod
from tests.volumes.objects import (
    DRIVER,
    attachment,
    bound_claim,
    bound_claims,
    claims,
    csi_node,
    storage_class,
    waiting_claim,
)
from tests.whatif.conftest import homes, left, member
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.triage.explainer import Explainer
from ullage.volumes.kinds import CSI_NODE, VOLUME_ATTACHMENT

FULL_NODE = [node("n"), csi_node("n", 2), *bound_claims("x", "y", "z"), pod("a/old", "n", volumes=claims("x", "y"))]


def explained(candidate, *documents, forbidden=None):
    store = store_of(*documents)
    if forbidden:
        store.set_sync_status(forbidden, SyncStatus(SyncState.FORBIDDEN, problem="forbidden"))
    return Explainer(store.snapshot(), NOW).explain_pod(decoded(candidate))


def test_a_full_node_names_the_driver_and_the_figures():
    explanation = explained(pod("a/p", volumes=claims("z")), *FULL_NODE)
    assert explanation.summary == "0/1 nodes are available: 1 node(s) exceed max volume count."
    assert explanation.cause == f"{DRIVER} volumes: wants 1, 2 of 2 attached (nearest: n)"


def test_a_volume_that_the_node_has_needs_no_attachment():
    assert explained(pod("a/p", volumes=claims("x")), *FULL_NODE).schedulable


def test_a_volume_that_two_pods_share_counts_once():
    sharing = [pod(f"a/{name}", "n", volumes=claims("x")) for name in "qr"]
    objects = [node("n"), csi_node("n", 2), *bound_claims("x", "z"), attachment("x", "n"), *sharing]
    assert explained(pod("a/p", volumes=claims("z")), *objects).schedulable


def test_an_attachment_without_a_pod_counts():
    objects = [node("n"), csi_node("n", 1), *bound_claims("x", "z"), attachment("x", "n")]
    assert "1 of 1 attached, 1 of them for no pod" in explained(pod("a/p", volumes=claims("z")), *objects).cause


def test_unbound_claims_and_built_in_volume_types_count():
    assert explained(pod("a/p", volumes=claims("w")), *FULL_NODE, storage_class(), waiting_claim("w")).blocked
    in_tree = bound_claim("x", {"awsElasticBlockStore": {"volumeID": "aws://zone/vol-1"}})
    objects = [node("n"), csi_node("n", 1, "ebs.csi.aws.com"), *in_tree, pod("a/old", "n", volumes=claims("x"))]
    inline = [{"name": "disk", "awsElasticBlockStore": {"volumeID": "vol-2"}}]
    assert "ebs.csi.aws.com volumes: wants 1, 1 of 1" in explained(pod("a/p", volumes=inline), *objects).cause


def test_preemption_frees_a_volume_only_if_it_has_no_attachment():
    important = pod("a/p", volumes=claims("z"), priority=10)
    assert explained(important, *FULL_NODE).nodes.preemption.choices
    assert not explained(important, *FULL_NODE, attachment("x", "n"), attachment("y", "n")).nodes.preemption.choices


@pytest.mark.parametrize("kind", [CSI_NODE, VOLUME_ATTACHMENT])
def test_unreadable_limits_matter_only_to_pods_with_such_volumes(kind):
    objects = [node("n"), csi_node("n", 2), *bound_claims("z"), *bound_claim("nfs", {"nfs": {"path": "/"}})]
    pods = [pod("a/p", volumes=claims("z")), pod("a/p", volumes=claims("nfs")), pod("a/p")]
    assert [explained(each, *objects, forbidden=kind).schedulable for each in pods] == [None, True, True]


def test_the_scheduler_is_believed_when_the_limits_are_unreadable():
    waiting = unschedulable_pod("a/p", "0/1 nodes are available: 1 node(s) exceed max volume count.")
    explanation = explained(waiting, node("n"), forbidden=CSI_NODE)
    assert (explanation.schedulable, explanation.differs_from_scheduler) == (None, False)


def test_a_dump_without_csi_nodes(whatif):
    objects = [node("m"), node("n"), *bound_claims("z"), member("a/db-0", "m", volumes=claims("z"))]
    answer = whatif(objects, "--drain=m")
    assert answer["fits"] is None
    assert "dump csinodes and volumeattachments too" in answer["not_evaluated"][0]
    assert whatif([*objects, member("a/web-0", "n")], "--drain=n")["fits"]
    assert whatif([*objects, manifest("CSIDriver", DRIVER, spec={"attachRequired": False})], "--drain=m")["fits"]


def test_a_drain_past_the_limit_and_the_node_that_mends_it(whatif):
    objects = [*FULL_NODE, node("m"), csi_node("m", 2), member("a/db-0", "m", volumes=claims("z"))]
    (stranded,) = whatif(objects, "--drain=m")["unplaced"]
    assert stranded["cause"] == f"{DRIVER} volumes: wants 1, 2 of 2 attached (nearest: n)"
    assert homes(whatif(objects, "--drain=m", "--add-nodes=n=1")) == {"a/db-0": "n-new-1"}


def test_a_new_node_has_the_limit_of_its_original(whatif):
    moving = [member(f"a/db-{name}", "m", volumes=claims(name)) for name in "xyz"]
    objects = [node("m"), csi_node("m", 3), node("n"), csi_node("n", 1), *bound_claims(*"xyz"), *moving]
    assert whatif(objects, "--drain=m", "--add-nodes=n=auto")["nodes_added"] == 2


def test_the_disks_of_a_deleted_pod_are_detached(whatif):
    holder = member("a/old-0", "n", volumes=claims("x"))
    objects = [node("m"), node("n"), csi_node("n", 1), *bound_claims("x", "z"), attachment("x", "n"), holder]
    objects.append(member("a/db-0", "m", volumes=claims("z")))
    assert whatif(objects, "--drain=m")["fits"] is False
    assert whatif(objects, "--scale=deployment/a/old=0", "--drain=m")["fits"]


def test_a_replacement_needs_an_attachment_for_its_new_ephemeral_volume(whatif):
    scratch = member("a/job-0", "m", volumes=[{"name": "tmp", "ephemeral": {}}])
    objects = [*FULL_NODE, node("m"), storage_class(), waiting_claim("job-0-tmp"), scratch]
    assert left(whatif(objects, "--drain=m")) == ["a/job-0"]
    assert whatif([*objects, csi_node("n", 3)], "--drain=m")["fits"]


RBD = {"monitors": ["one", "two"], "image": "i"}


@pytest.mark.parametrize(
    ("source", "used", "wanted", "fits"),
    [
        ("gcePersistentDisk", {"pdName": "d"}, {"pdName": "d", "readOnly": True}, False),
        ("gcePersistentDisk", {"pdName": "d", "readOnly": True}, {"pdName": "d", "readOnly": True}, True),
        ("gcePersistentDisk", {"pdName": "d"}, {"pdName": "e"}, True),
        ("awsElasticBlockStore", {"volumeID": "v", "readOnly": True}, {"volumeID": "v", "readOnly": True}, False),
        ("iscsi", {"iqn": "q"}, {"iqn": "q"}, False),
        ("rbd", RBD, RBD | {"monitors": ["two"], "pool": "rbd"}, False),
        ("rbd", RBD, RBD | {"monitors": ["three"]}, True),
    ],
)
def test_two_pods_that_name_one_disk(source, used, wanted, fits):
    running = pod("b/old", "n", volumes=[{"name": "disk", source: used}])
    explanation = explained(pod("a/p", volumes=[{"name": "disk", source: wanted}]), node("n"), running)
    assert explanation.schedulable is fits
    assert fits or explanation.summary == "0/1 nodes are available: 1 node(s) had no available disk."
