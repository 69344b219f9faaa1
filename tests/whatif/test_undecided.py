"""A waiting pod that Ullage can't evaluate makes a what-if "can't tell" only if it could take the room."""

import pytest

from tests.manifests import node, pod, unschedulable_pod
from tests.whatif.conftest import homes, member

CLUSTER = [node("m"), node("n"), member("a/web-0", "m", cpu="2")]
CLAIM = {"resourceClaims": [{"name": "gpu"}]}
REFUSED = "0/2 nodes are available: 2 cannot allocate all claims."


@pytest.fixture(params=[CLAIM, {"schedulerName": "other"}], ids=["device claim", "unknown scheduler"])
def undecided(request):
    return lambda **more: pod("b/render", **request.param, **more)


@pytest.mark.parametrize("question", ["--drain=m", "--survive=node"])
@pytest.mark.parametrize(("cpu", "fits"), [("2", True), ("3", None), ("5", True)])
def test_it_matters_only_if_it_could_take_the_room(whatif, undecided, question, cpu, fits):
    answer = whatif([*CLUSTER, undecided(cpu=cpu)], question)
    assert answer["fits"] is fits
    assert fits or "whether b/render, which is waiting, takes the room first" in answer["not_evaluated"][0]


def test_it_is_not_shown_as_placed(whatif, undecided):
    assert homes(whatif([*CLUSTER, undecided()], "--drain=m")) == {"a/web-0": "n"}


def test_it_does_not_matter_if_there_is_room_wherever_it_goes(whatif, undecided):
    assert whatif([*CLUSTER, node("o"), undecided(cpu="3")], "--drain=m")["fits"]


def test_it_does_not_matter_if_it_wants_other_nodes(whatif, undecided):
    gpu_node = node("o", labels={"gpu": "yes"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    waiting = undecided(cpu="3", nodeSelector={"gpu": "yes"}, tolerations=[{"operator": "Exists"}])
    assert whatif([*CLUSTER, gpu_node, waiting], "--drain=m")["fits"]


def test_a_host_port_is_room_too(whatif, undecided):
    with_port = {"containers": [{"name": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
    objects = [node("m"), node("n"), member("a/web-0", "m", **with_port), undecided(**with_port)]
    assert whatif(objects, "--drain=m")["fits"] is None


def test_a_pod_that_the_scheduler_has_refused_stays_put_unless_room_is_added(whatif):
    objects = [*CLUSTER, unschedulable_pod("b/render", REFUSED, cpu="3", **CLAIM)]
    assert whatif(objects, "--drain=m")["fits"]
    assert whatif([*objects, member("a/old-0", "n")], "--drain=m", "--scale=deployment/a/old=0")["fits"] is None


def test_it_matters_when_the_question_is_about_the_waiting_pods(whatif):
    refused = unschedulable_pod("b/p", "0/2 nodes are available: 2 refused by an extender.")
    assert whatif([*CLUSTER, refused], "--add-nodes=n=1")["fits"] is None


def test_copies_say_that_it_may_take_some_of_the_room(ullage, dump, undecided):
    def copies(cpu):
        path = dump(node("n"), undecided(cpu=cpu))
        return ullage("whatif", "--from", path, "--max-copies", dump(pod("a/new"), name="new.json"))

    assert copies("1").status == 0
    assert "Room for 4 more of new, or fewer if b/render gets a node first" in copies("1").out
    assert copies("4").status == 3
