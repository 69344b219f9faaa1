"""A feature that is written in one module and registered in one line shows in every command."""

import dataclasses

import pytest

from tests.licenses import LABEL, LICENSE, LICENSES
from tests.manifests import NOW, deployment, node, pod, snapshot_of
from ullage import features
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.triage.explainer import Explainer


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(features, "FEATURES", [*features.FEATURES, LICENSES])


def license(name, seats):
    return {"apiVersion": "example.com/v1", "kind": "License", "metadata": {"name": name}, "spec": {"seats": seats}}


def user(key, on=None, of="solver"):
    made = pod(key, on, labels={LABEL: of})
    made["metadata"]["ownerReferences"] = [{"kind": "Job", "name": key.partition("/")[2], "controller": True}]
    return made


NODES = node("m"), node("n")
FULL = *NODES, license("solver", 1), user("a/running", "m")


@pytest.fixture(params=["dump", "recording"])
def on(request, ullage, dump, tmp_path):
    """Return a function that runs a command on some objects, read from a file or from a recording of that file."""

    def run(objects, *words):
        path = dump(*objects)
        if request.param == "recording":
            recording = tmp_path / "recording.jsonl.gz"
            recording.unlink(missing_ok=True)
            assert ullage("record", recording, "--from", path).status == 0
            path = recording
        return ullage(*words, "--from", path)

    return run


def test_why_names_the_check_and_offers_its_remedy(on):
    result = on([*FULL, user("a/waiting")], "why", "a/waiting")

    assert result.status == 1
    assert "Licenses ✖ license solver has no free seat" in " ".join(result.out.split())
    assert "Fix 1: buy 1 more of solver." in result.out


def test_a_manifest_gets_as_many_pods_as_there_are_seats(on, dump):
    app = deployment("a/app", 3)
    app["spec"]["template"]["metadata"]["labels"] = {"app": "app", LABEL: "solver"}
    manifest = dump(app, name="app.json")

    (row,) = on([*NODES, license("solver", 2)], "why", "--manifest", manifest, "-o", "json").json["pods"]

    assert (row["passing"], row["cause"]) == (2, "license solver has no free seat")


def test_a_what_if_frees_the_seat_of_a_drained_pod_and_counts_new_ones(on):
    drained = on(FULL, "whatif", "--drain", "m", "-o", "json").json
    scaled = on(FULL, "whatif", "--scale", "job/a/running=2", "-o", "json").json

    assert [row["node"] for row in drained["placed"]] == ["n"]
    assert [row["cause"] for row in scaled["unplaced"]] == ["license solver has no free seat"]


def test_a_scenario_can_use_its_verb(on, tmp_path):
    scenario = tmp_path / "scenario.yaml"
    scenario.write_text("version: 1\nchanges:\n- seats: solver=2\n- scale: job/a/running=2\n")

    assert on(FULL, "whatif", "--scenario", scenario).status == 0


def test_triage_lists_its_finding_once(on):
    def summaries(*more):
        return [row["summary"] for row in on([*FULL, *more], "triage", "-o", "json").json["findings"]]

    assert summaries() == ["all 1 seats are taken"]
    assert summaries(user("a/waiting")) == ["1 pod waiting: license solver has no free seat"]


def test_the_doctor_lists_its_kind(on):
    assert on(FULL, "doctor", "-o", "json").rows("checks")["licenses"]["state"] == "ok"


def test_its_filter_and_its_nodes_serve_fixes_and_what_ifs(on):
    objects = *NODES, user("a/drawing", of="cad")

    (row,) = on(objects, "why", "-o", "json").json["pods"]
    grown = on(objects, "whatif", "--add-nodes", "dongles=auto", "-o", "json").json

    assert row["summary"] == "0/2 nodes are available: 2 node(s) had no dongle."
    assert [fix["summary"] for fix in row["fixes"]] == ["add 1 node like dongled (pool dongles)"]
    assert (grown["fits"], grown["nodes_added"]) == (True, 1)
    assert "dongles can grow by only 2 nodes" in on(objects, "whatif", "--add-nodes", "dongles=3").err


def test_a_pod_cannot_be_said_to_fit_while_its_kind_is_forbidden():
    snapshot = snapshot_of(*NODES, user("a/waiting"))
    forbidden = SyncStatus(SyncState.FORBIDDEN, problem="needs list on licenses.example.com")
    snapshot = dataclasses.replace(snapshot, sync_statuses={**snapshot.sync_statuses, LICENSE: forbidden})

    explanation = Explainer(snapshot, NOW).explain_pod(snapshot.pods.get("a", "waiting"))

    assert (explanation.schedulable, explanation.not_evaluated) == (None, ("needs list on licenses.example.com",))
