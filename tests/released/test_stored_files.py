"""Files that the release wrote open whole. Its undo file needs an API server: see tests/live/test_reporter.py."""

import gzip
import json
from datetime import timedelta

import pytest

from tests.manifests import GI, NOW
from tests.released.answers import SMALL
from tests.released.samples import FILES
from ullage.recording.recorder import Recorder
from ullage.recording.replay import Recording
from ullage.whatif.scenario import Change, read_scenario

RECORDING = FILES / "recording.jsonl"
HOUR = timedelta(hours=1)


def records_of(lines):
    """The last version of each record in a recording, as it is stored, by kind, namespace and name."""
    records = {}
    for line in map(json.loads, lines):
        if line.get("type") == "put":
            records |= {(line["kind"], one["namespace"], one["name"]): one for one in line["records"]}
        elif line.get("type") == "drop":
            for key in line["keys"]:
                del records[line["kind"], *key.split("/")]
    return records


def differences(old, new, path):
    """Where `new` lacks or changes a part of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "nothing"), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        if all(isinstance(one, str) for one in old + new):
            old, new = sorted(old), sorted(new)  # A set is stored in any order.
        for pair in zip(old, new, strict=True):
            yield from differences(*pair, f"{path}[]")
    elif old != new:
        yield f"{path} was {old!r} and is {new!r}"


def test_every_field_of_every_recorded_kind_is_read_and_written_under_its_released_key(tmp_path):
    recording = Recording(RECORDING)
    recording.load()
    recorder = Recorder(recording, tmp_path / "again.jsonl.gz")
    recorder.run()
    recorder.close()
    released = records_of(RECORDING.read_text().splitlines())
    again = records_of(gzip.decompress((tmp_path / "again.jsonl.gz").read_bytes()).splitlines())
    assert {kind for kind, _, _ in released} == set((FILES / "kinds.txt").read_text().split())
    assert list(differences(released, again, "")) == []


def test_a_recording_has_its_header_and_each_frame():
    first, last = Recording(RECORDING, NOW), Recording(RECORDING)
    assert (last.name, last.kubectl, last.caveat) == ("prod", ("kubectl", "--context=prod"), "")
    assert [(at - NOW).seconds for at in last.times] == [0, 10, 20]
    before, after = first.load(), last.load()
    assert sorted(pod.name for pod in before.pods) == ["agent", "big", "p"]
    assert sorted(pod.name for pod in after.pods) == ["agent", "late", "p"]
    assert (before.feed("Pod").state, after.feed("Pod").state) == ("current", "stale")
    assert after.skipped["Pod"] == {"a/odd": "it is odd"}
    assert [one.metrics.nodes["n"].used["cpu"] for one in (before, after)] == [1000, 3000]
    assert after.metrics.cfs[0].ratio == 0.5
    assert after.metrics.caelus["n"].incidents
    assert after.metrics.evictions["n"]


def test_a_recording_has_each_kind_of_detail():
    recording = Recording(RECORDING, NOW)
    quota = recording.load().index("ResourceQuota").get("a", "q")
    assert [event.reason for event in recording.events("a", "big")] == ["FailedScheduling"]
    assert [(one.metric, one.value) for one in recording.caelus_gauges("n")] == [("caelus_online_job", 1.5)]
    assert recording.history("n").series["cpu"] == [1000]
    assert recording.quota_history(quota).series == {"requests.memory": [None, GI * 1000]}
    assert [b"reportResult: 9" in line for line in recording.log("a", "agent", "", HOUR)] == [True, True]
    pools, nodes = recording.reclaim_pools(HOUR, 30, list)
    assert (list(pools["n"].values()), nodes) == ([4, 5], 1)


@pytest.mark.parametrize("command", ["nodes", "throttles", "quotas", "why", "triage", "reporter show"])
def test_commands_read_the_recording_and_find_nothing_still_loading(ullage, command):
    outcome = ullage(*command.split(), "--from", RECORDING, "--at", "12:00:00", "-o", "json")
    assert outcome.status != 2, outcome.err
    assert "loading" not in outcome.out + outcome.err


def test_a_scenario_with_every_verb_is_read_and_answered(ullage):
    assert read_scenario(str(FILES / "scenario.yaml")) == [
        Change("add", str(FILES / "web.yaml")),
        Change("requests", "Deployment/shop/web/app:cpu=500m,memory=2Gi"),
        Change("scale", "Deployment/shop/web=2"),
        Change("drain", "cordoned"),
        Change("lose", "down"),
        Change("add-nodes", "n1=1"),
        Change("add-nodes", "general=auto", enabled=False),
        Change("quota", "shop/compute:pods=60"),
        Change("throttle", "batch/tiny:cpu=4"),
        Change("clock", "6h"),
        Change("max-copies", "Deployment/shop/web"),
        Change("survive", "zone"),
    ]
    found = ullage("whatif", "--scenario", FILES / "scenario.yaml", *SMALL, "-o", "json").json
    assert found["nodes_added"] == 1
    assert sum(row["pod"].startswith("default/new") for row in found["placed"]) == 3


def test_every_key_of_the_settings_file_is_known(ullage, monkeypatch):
    """An unknown key is an error. What the keys do is tried in test_console.py."""
    monkeypatch.setenv("ULLAGE_CONFIG", str(FILES / "settings.yaml"))
    outcome = ullage("doctor", *SMALL)
    assert outcome.status == 0, outcome.err
    assert outcome.out.isascii()
