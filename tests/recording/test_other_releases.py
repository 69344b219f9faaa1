"""A recording opens in a release that reads more kinds than the one that wrote it, and in one that reads fewer."""

import json
import logging
from pathlib import Path

import pytest

from tests.manifests import NOW, node, pod
from tests.recording.cases import SECRET, Scripted
from tests.sources.cacti import DESERT_CACTUS, HOUSE_CACTUS, cactus, register_cacti, spines
from ullage import features
from ullage.errors import UllageError
from ullage.model.incomplete import incomplete_inputs
from ullage.model.sync_status import SyncState
from ullage.recording.recorder import Recorder
from ullage.recording.replay import Recording
from ullage.sources.files import Files
from ullage.throttle.kinds import THROTTLE_KINDS

RELEASED = Path(__file__).parents[1] / "released/files/recording.jsonl"


def test_a_kind_that_the_released_file_lacks_is_unknown(monkeypatch, ullage):
    register_cacti(monkeypatch)
    for recording in (Recording(RELEASED, NOW), Recording(RELEASED)):
        snapshot = recording.load()
        status = snapshot.sync_status(DESERT_CACTUS)
        assert status.state is SyncState.FAILED
        assert not status.covers("a")
        (incomplete,) = incomplete_inputs(snapshot, [DESERT_CACTUS])
        assert incomplete.text == "cacti.desert.example.com are not in this recording"
    check = ullage("doctor", "-ojson", "--from", RELEASED).rows("checks")[DESERT_CACTUS]
    assert (check["state"], check["cost"]) == ("failed", "Spines are not counted")


def test_a_command_does_not_say_that_there_are_none_of_a_kind_that_was_not_recorded(ullage, tmp_path):
    lines = [json.loads(line) for line in RELEASED.read_text().splitlines()]
    lines = [line for line in lines if line.get("kind") not in THROTTLE_KINDS]
    for line in lines:
        for kind in THROTTLE_KINDS:
            line.get("feeds", {}).pop(kind, None)
    path = tmp_path / "older.jsonl"
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    throttles = ullage("throttles", "--from", path)
    assert (throttles.status, "not in this recording" in throttles.err) == (2, True)
    assert "not in this recording" in ullage("triage", "--from", path).err


def test_the_released_file_opens_without_one_of_its_features(monkeypatch):
    remaining = [feature for feature in features.FEATURES if feature.name != "Katalyst"]
    monkeypatch.setattr(features, "FEATURES", remaining)
    recording = Recording(RELEASED)
    snapshot = recording.load()
    assert (len(recording.times), recording.caution) == (3, "")
    assert snapshot.nodes and not snapshot.katalyst


def test_a_new_kind_is_recorded_and_a_release_without_it_skips_it(monkeypatch, dump, tmp_path):
    path = tmp_path / "r.jsonl.gz"
    with monkeypatch.context() as newer_release:
        register_cacti(newer_release)
        objects = [node("n"), pod("a/p", "n"), cactus(DESERT_CACTUS, "old", 1), cactus(DESERT_CACTUS, "kept", 2)]
        source = Files([str(dump(*objects))])
        recorder = Recorder(source, path)
        recorder.run()
        source.store.remove(DESERT_CACTUS, "a", "old")
        source.store.skip(DESERT_CACTUS, "a", "odd", "it is odd")
        recorder.run()
        recorder.close()
        snapshot = Recording(path).load()
        assert spines(snapshot, DESERT_CACTUS) == {"kept": 2}
        assert snapshot.sync_status(HOUSE_CACTUS).state is SyncState.ABSENT

    recording = Recording(path)
    snapshot = recording.load()
    assert (len(recording.times), recording.caution) == (2, "")
    assert [pod.name for pod in snapshot.pods] == ["p"]
    assert DESERT_CACTUS not in {*snapshot.objects, *snapshot.sync_statuses, *snapshot.skipped}


@pytest.mark.parametrize("error", [KeyError(SECRET), UllageError(f"the login program x failed: {SECRET}")])
def test_a_detail_that_fails_is_logged_without_secrets(error, tmp_path, caplog):
    def fail(*_):
        raise error

    source = Scripted(tmp_path / "r.jsonl.gz")
    source.events = fail
    with caplog.at_level(logging.WARNING, logger="ullage"):
        source.frame()
    source.recorder.close()
    assert "Error while recording events" in caplog.text
    assert SECRET not in caplog.text
