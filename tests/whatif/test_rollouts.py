"""Rollouts whose end state fits, played step by step."""

import json

from tests.manifests import deployment, pod, quota, zoned_node
from tests.whatif.conftest import member

ONE_AT_A_TIME = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}


def test_a_rollout_can_start_and_still_stall(whatif):
    # The first new pod fits beside both old ones. The second does not fit beside the first and the last old one.
    web = deployment("a/web", 2, ONE_AT_A_TIME), member("a/web-1", "n"), member("a/web-2", "n")
    stalled = whatif([zoned_node("n", cpu="4"), *web], "--requests=deploy/a/web:cpu=2")
    assert stalled["verdicts"][0].startswith("Does not fit: the rollout of a/web would stall with 1 of 2 new pods")
    assert whatif([zoned_node("n", cpu="5"), *web], "--requests=deploy/a/web:cpu=2")["fits"]


def test_a_surge_pod_may_preempt(whatif):
    web = deployment("a/web", 1, ONE_AT_A_TIME), member("a/web-1", "n", priority=9, nodeSelector={"fast": "yes"})
    nodes = zoned_node("n", labels={"fast": "yes"}), zoned_node("other")
    assert whatif([*nodes, *web, member("a/low-1", "n", cpu="2")], "--requests=deploy/a/web:cpu=2")["fits"]


def test_a_surge_pod_may_strand_a_pod_that_the_end_state_has_room_for(whatif):
    # Beside the old pod, the new one fits only by preempting. Its victim can't use the node that is then freed.
    web = deployment("a/web", 1, ONE_AT_A_TIME), member("a/web-1", "m", priority=9)
    nodes = zoned_node("m", cpu="2"), zoned_node("n", cpu="2", labels={"fast": "yes"})
    low = member("a/low-1", "n", nodeSelector={"fast": "yes"})
    answer = whatif([*nodes, *web, low], "--requests=deploy/a/web:cpu=2")
    assert answer["verdicts"][0].startswith("Does not fit: the rollout of a/web would preempt a/low-1")


def test_it_is_borderline_where_the_order_of_equal_victims_decides(whatif):
    victims = member("a/large-1", "m", cpu="2"), member("a/small-1", "m")
    urgent = pod("a/urgent", priority=9, nodeSelector={"fast": "yes"})
    nodes = zoned_node("m", cpu="3", labels={"fast": "yes"}), zoned_node("n", cpu="1")
    assert whatif([*nodes, *victims], add=[urgent])["tight"]


def test_a_full_quota_slows_a_rollout_down(whatif):
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
    web = deployment("a/web", 2, strategy), member("a/web-1", "n"), member("a/web-2", "n")
    answer = whatif([zoned_node("n"), *web, quota("a/q", {"pods": "2"})], "--requests=deploy/a/web:cpu=500m")
    assert answer["verdicts"] == ["Fits: 2 pods placed, but a quota would slow the rollout down"]


def test_a_rollout_with_too_many_steps_to_play_is_not_called_a_fit(whatif, monkeypatch):
    monkeypatch.setattr("ullage.whatif.rollouts._MAX_STEPS", 1)
    web = deployment("a/web", 2, ONE_AT_A_TIME), member("a/web-1", "n"), member("a/web-2", "n")
    answer = whatif([zoned_node("n", cpu="4"), *web], "--requests=deploy/a/web:cpu=2")
    assert answer["verdicts"][0].startswith("Can't tell") and "could still stall" in answer["not_evaluated"][0]


def test_nor_does_its_manifest_pass_the_gate(ullage, dump, tmp_path, monkeypatch):
    monkeypatch.setattr("ullage.whatif.rollouts._MAX_STEPS", 1)
    (manifest := tmp_path / "web.json").write_text(json.dumps(deployment("a/web", 2, ONE_AT_A_TIME, cpu="2")))
    web = deployment("a/web", 2, ONE_AT_A_TIME), member("a/web-1", "n"), member("a/web-2", "n")
    answer = ullage("why", "--manifest", manifest, "--from", dump(zoned_node("n", cpu="4"), *web))
    assert answer.status == 3 and "could still stall" in answer.out
