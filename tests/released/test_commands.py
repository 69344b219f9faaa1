"""The released commands: their flags, exit statuses, JSON keys, enumerated values and CSV headers."""

import pytest
import yaml

from tests.manifests import node, pod
from tests.released.answers import SMALL, csv_header, help_words, json_words
from tests.released.paths import read_pins

FLAGS = dict(read_pins("flags.txt"))
SHARED = FLAGS.pop("SHARED")
JSON_WORDS = dict(read_pins("json-keys.txt"))
CSV_HEADERS = dict(read_pins("csv-headers.txt"))


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(ullage, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "400")
    released = set(FLAGS[command])
    if "SHARED" in released:
        released = (released - {"SHARED"}) | set(SHARED)
    assert sorted(released - help_words(ullage, command)) == []


@pytest.mark.parametrize("command", JSON_WORDS)
def test_a_command_keeps_its_json_keys_and_enumerated_values(ullage, command):
    assert sorted(set(JSON_WORDS[command]) - json_words(ullage, command)) == []


@pytest.mark.parametrize("command", CSV_HEADERS)
def test_a_command_keeps_its_csv_columns_in_their_places(ullage, command):
    released = CSV_HEADERS[command]
    assert csv_header(ullage, command)[: len(released)] == released


def test_yaml_holds_the_same_document_as_json(ullage):
    assert yaml.safe_load(ullage("why", *SMALL, "-o", "yaml").out) == ullage("why", *SMALL, "-o", "json").json


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("nodes", 0),
        ("triage", 0),
        ("why a/small", 0),
        ("whatif --add-nodes=busy=1 --drain=busy", 0),
        ("why a/big", 1),
        ("whatif --drain=busy", 1),
        ("why a/missing", 2),
        ("nodes --no-such-flag", 2),
        ("whatif --drain=missing", 2),
        ("why a/foreign", 3),
        ("throttles --cpu", 3),
    ],
)
def test_exit_statuses(ullage, dump, words, status):
    running = pod("a/running", "busy", cpu="3")
    running["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web", "controller": True}]
    waiting = [pod("a/small"), pod("a/big", cpu="9")]
    if "foreign" in words:
        waiting.append(pod("a/foreign", schedulerName="unheard-of"))
    cluster = dump(node("busy"), node("spare", cpu="1"), running, *waiting)
    assert ullage(*words.split(), "--from", cluster).status == status


def test_options_may_come_before_the_command(ullage):
    before = ullage(*SMALL, "-n", "shop", "-o", "json", "quotas")
    assert list(before.rows("quotas")) == ["compute"]
