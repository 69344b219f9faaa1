"""Attach limits, storage capacity and disk conflicts against the real kube-scheduler."""

from functools import partial

import pytest

from tests.live.plane import eventually
from tests.manifests import decoded, manifest, node, pod
from tests.volumes.objects import (
    DRIVER,
    HOSTNAME,
    attachment,
    bound_claims,
    claims,
    csi_node,
    free_space,
    storage_class,
    waiting_claim,
)
from ullage.triage.scheduler_message import scheduler_message

TARGET = [{"name": "disk", "iscsi": {"targetPortal": "127.0.0.1", "iqn": "iqn.2026-01.com.example:disk", "lun": 0}}]
GCE_DISKS = [{"name": name, "gcePersistentDisk": {"pdName": name}} for name in ("one", "two")]


@pytest.fixture
def storage(plane, cleanup):
    """Creates objects of the kinds that the `plane` fixture does not clear away."""

    def create(*documents):
        for document in documents:
            plane.create(document)
            cleanup.callback(plane.delete, document)

    return create


def test_volumes_stop_pods_as_predicted(plane, storage, ullage):
    limits = csi_node("n", 2)
    limits["spec"]["drivers"] += csi_node("n", 1, "pd.csi.storage.gke.io")["spec"]["drivers"]
    local_class = storage_class() | {"provisioner": "local.example.com"}
    local_driver = manifest("CSIDriver", "local.example.com", spec={"storageCapacity": True})
    storage(limits, attachment("left", "n"), local_driver, free_space("n", "5Gi"))
    plane.create(local_class, waiting_claim("large", "6Gi"), *bound_claims("used", "left", "new"))
    plane.create(pod("a/running", "n", cpu="0", volumes=[*claims("used"), *TARGET]))
    plane.create(node("n", labels={HOSTNAME: "n"}))
    expected = {
        "over-limit": (claims("new"), "exceed max volume count", f"{DRIVER} volumes: wants 1, 2 of 2 attached"),
        "in-tree": (GCE_DISKS, "exceed max volume count", "pd.csi.storage.gke.io volumes: wants 2, 0 of 1 attached"),
        "same-disk": (TARGET, "had no available disk", "another pod on the node uses it"),
        "no-space": (claims("large"), "did not have enough free storage", "wants 6Gi, class c has room for 5Gi"),
    }

    def stored(name):
        return decoded(plane.get(pod(f"a/{name}")))

    def refusal(name, volumes, reason):
        """Try a new pod, since the scheduler's caches give no sign of having caught up with the other objects."""
        waiting = pod(f"a/{name}", cpu="0", volumes=volumes)
        plane.create(waiting)
        eventually(lambda: stored(name).node or scheduler_message(stored(name)))
        if reason in scheduler_message(stored(name)):
            return True
        plane.delete(waiting)
        return False

    for name, (volumes, reason, _) in expected.items():
        eventually(partial(refusal, name, volumes, reason))
    rows = {row["pod"]: row for row in ullage("why", "-ojson").json["pods"]}
    for name, (_, _, figures) in expected.items():
        assert rows[f"a/{name}"]["summary"] == scheduler_message(stored(name))
        assert figures in rows[f"a/{name}"]["nodes"][0]["reasons"][0]

    plane.create(pod("a/sharing", cpu="0", volumes=claims("used")))
    assert eventually(lambda: stored("sharing").node) == "n"
