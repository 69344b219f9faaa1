"""Rollouts whose end state fits, played step by step."""

from tests.manifests import deployment, zoned_node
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
