"""What isn't known never gives "fits"."""

import pytest

from tests.manifests import NOW, decoded, manifest, node, pod, store_of, unschedulable_pod
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.kinds import NODE, PERSISTENT_VOLUME_CLAIM, POD
from ullage.throttle.kinds import THROTTLE
from ullage.triage.explainer import Explainer

CLAIMS = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
DEVICES = [{"name": "gpu", "resourceClaimName": "gpu"}]


def judged(candidate, *documents, forbidden=None):
    store = store_of(node("n"), *documents)
    if forbidden:
        store.set_sync_status(forbidden, SyncStatus(SyncState.FORBIDDEN, problem="forbidden"))
    return Explainer(store.snapshot(), NOW).explain_pod(decoded(candidate))


@pytest.mark.parametrize(
    ("more", "forbidden", "too_large"),
    [
        ({"resourceClaims": DEVICES}, None, False),
        ({"volumes": CLAIMS}, PERSISTENT_VOLUME_CLAIM, False),
        ({"schedulerName": "volcano"}, None, None),
        ({}, NODE, None),
        ({}, POD, None),
        ({}, THROTTLE, False),
    ],
)
def test_can_t_tell_unless_something_else_says_no(more, forbidden, too_large):
    small, large = (judged(pod("a/p", cpu=cpu, **more), forbidden=forbidden) for cpu in "19")
    assert (small.schedulable, small.summary, large.schedulable) == (None, None, too_large)
    assert small.not_evaluated


def test_a_provisioner_that_tracks_its_capacity():
    storage = [
        manifest("StorageClass", "c", provisioner="csi", volumeBindingMode="WaitForFirstConsumer"),
        manifest("PersistentVolumeClaim", "a/data", spec={"storageClassName": "c"}),
    ]
    plain = judged(pod("a/p", volumes=CLAIMS), *storage)
    assert (plain.schedulable, plain.cautions) == (True, ("volume attach limits are not checked",))
    driver = manifest("CSIDriver", "csi", spec={"storageCapacity": True})
    assert judged(pod("a/p", volumes=CLAIMS), *storage, driver).schedulable is None


def test_files_that_leave_out_the_claims(ullage, dump):
    alone = dump(node("n"), pod("a/p", volumes=CLAIMS))
    assert ullage("why", "a/p", "--from", alone).status == 1
    assert (
        ullage(
            "why", "a/p", "--from", dump(node("n"), pod("a/p", volumes=CLAIMS), pod("a/q", "n", volumes=CLAIMS))
        ).status
        == 3
    )


@pytest.mark.parametrize(
    ("cpu", "said", "schedulable", "disputed"),
    [
        ("9", "1 Insufficient cpu. preemption: no", False, False),
        ("9", "1 Insufficient memory.", False, True),
        ("1", "1 Insufficient cpu.", True, True),
        ("1", "1 node(s) exceed max volume count.", None, True),
    ],
)
def test_the_scheduler_s_own_word(cpu, said, schedulable, disputed):
    ours = judged(unschedulable_pod("a/p", f"0/1 nodes are available: {said}", cpu=cpu))
    assert (ours.schedulable, ours.differs_from_scheduler) == (schedulable, disputed)


def test_an_older_scheduler_s_wording_is_no_dispute():
    said = "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint {k: v}. preemption: no."
    assert not judged(
        unschedulable_pod("a/p", said, cpu="9"), node("m", taints=[{"key": "k", "effect": "NoSchedule"}])
    ).differs_from_scheduler


def test_naming_the_scheduler_and_how_it_packs(ullage, dump):
    path = dump(node("m"), node("n"), pod("a/old", "n"), pod("a/p", schedulerName="mine"))

    def best(*options):
        return ullage("why", "a/p", "--from", path, "-o", "json", *options).json["pods"][0]["best"]

    assert (best(), best("--scheduler=mine"), best("--scheduler=mine", "--most-allocated=cpu=5,memory")) == (
        [],
        ["m"],
        ["n"],
    )
    assert ullage("why", "--from", path, "--most-allocated=cpu=0").status == 2
