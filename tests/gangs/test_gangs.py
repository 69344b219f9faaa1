"""A pod of a gang is never said to fit alone, and its group is quoted."""

from tests.manifests import deployment, manifest, node, pod, unschedulable_pod
from tests.triage.reports import condition, created, triage
from ullage.gangs.kinds import COSCHEDULING_POD_GROUP, VOLCANO_POD_GROUP

MEMBER = {"scheduling.x-k8s.io/pod-group": "ring"}
NO_ROOM = condition("Unschedulable", "True", "NotEnoughResources", "1/2 tasks in gang unschedulable")


def volcano_group(size=2, phase="Inqueue", conditions=(NO_ROOM,)):
    status = {"phase": phase, "conditions": conditions}
    return manifest(VOLCANO_POD_GROUP, "a/ring", spec={"minMember": size}, status=status)


def in_volcano_group(document):
    document["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "ring"}
    return document


def test_a_pod_that_fits_alone_quotes_its_group_and_the_member_that_does_not(why):
    other = unschedulable_pod("a/second", "0/1 nodes are unavailable: 1 Insufficient cpu.", cpu="3")
    documents = node("n"), volcano_group(), in_volcano_group(pod("a/first", cpu="3")), in_volcano_group(other)
    status, (row,) = why("a/first", *documents)
    assert (status, row["schedulable"]) == (3, None)
    assert row["cause"] == (
        "its gang, PodGroup a/ring, starts only when 2 pods can;"
        " the scheduler says of one: 0/1 nodes are unavailable: 1 Insufficient cpu."
    )
    assert (row["evidence"][0]["object"], row["evidence"][0]["message"]) == ("PodGroup a/ring", NO_ROOM["message"])
    assert len(triage(*documents)) == 1


def test_a_gang_that_lacks_members_says_so(why):
    group = manifest(COSCHEDULING_POD_GROUP, "a/ring", spec={"minMember": 3})
    status, (row,) = why("a/first", node("n"), group, pod("a/first", labels=MEMBER))
    assert (status, row["cause"]) == (3, "its gang, PodGroup a/ring, starts only when 3 pods can; it has only 1")


def test_a_group_of_one_that_has_since_been_placed_is_no_gang(why):
    group = volcano_group(1, conditions=[NO_ROOM, condition("Scheduled", "True", minutes=1)])
    assert why("a/first", node("n"), group, in_volcano_group(pod("a/first")))[0] == 0


def test_a_new_gang_is_not_said_to_fit(ullage, dump):
    new = deployment("a/ring", 2)
    new["spec"]["template"]["metadata"]["labels"] |= MEMBER
    for command in (("why", "--manifest"), ("whatif", "--add")):
        assert ullage(*command, dump(new, name="new.json"), "--from", dump(node("n"))).status == 3


def test_the_owner_of_a_group_that_is_not_let_in_has_an_answer(why):
    status, (row,) = why("a/train", node("n"), created(volcano_group(phase="Pending"), owner="MPIJob/train"))
    assert (status, row["state"]) == (1, "held")
    assert row["cause"].endswith(NO_ROOM["message"])
