"""A kind that a feature declares is read from a real API server, by its declared plural and a served version."""

import json

import pytest

from tests.live.plane import definition, eventually
from tests.sources.cacti import DESERT_CACTUS, HOUSE_CACTUS, cactus, register_cacti, spines
from ullage.model.sync_status import SyncState
from ullage.recording.replay import Recording


@pytest.fixture(autouse=True)
def cacti(monkeypatch):
    register_cacti(monkeypatch)


def install_cactus(plane, kind, version):
    plane.create(definition(kind, version))
    eventually(lambda: plane.call("GET", kind.path(version=version)))
    eventually(lambda: plane.call("GET", kind.api_path(version)))


def test_each_kind_is_watched_at_the_first_version_that_is_served(plane, follow):
    install_cactus(plane, DESERT_CACTUS, "v1")
    plane.create(cactus(DESERT_CACTUS, "c", 90))
    cluster = follow(allow_writes=True)
    snapshot = cluster.store.snapshot
    eventually(lambda: spines(snapshot(), DESERT_CACTUS) == {"c": 90})
    eventually(lambda: snapshot().sync_status(HOUSE_CACTUS).state is SyncState.ABSENT)

    install_cactus(plane, HOUSE_CACTUS, "v2")
    plane.create(cactus(HOUSE_CACTUS, "c", 5, "v2"))
    eventually(lambda: spines(snapshot(), HOUSE_CACTUS) == {"c": 5})

    operations = json.dumps([{"op": "replace", "path": "/spec/spines", "value": 91}]).encode()
    cluster.patch(DESERT_CACTUS, "a", "c", operations, dry_run=False)
    eventually(lambda: spines(snapshot(), DESERT_CACTUS) == {"c": 91})
    assert json.loads(cluster.document(DESERT_CACTUS, "a", "c"))["apiVersion"] == "desert.example.com/v1"


def test_the_doctor_and_a_recording_have_the_kind(plane, grant, ullage, tmp_path):
    install_cactus(plane, DESERT_CACTUS, "v1")
    plane.create(cactus(DESERT_CACTUS, "c", 90))

    def checks(*words):
        return ullage("doctor", "-ojson", "--prometheus=none", *words).rows("checks")

    assert [checks()[kind]["state"] for kind in (DESERT_CACTUS, HOUSE_CACTUS)] == ["ok", "absent"]
    forbidden = checks("--context=limited")[DESERT_CACTUS]
    assert forbidden["detail"] == "forbidden: needs list and watch on cacti.desert.example.com"
    assert forbidden["cost"] == "Spines are not counted"
    grant("cacti", namespace="a")
    assert checks("--context=limited", "-na")[DESERT_CACTUS]["state"] == "partial"

    assert ullage("record", tmp_path / "r.gz", "--prometheus=none").status == 0
    assert spines(Recording(tmp_path / "r.gz").load(), DESERT_CACTUS) == {"c": 90}
