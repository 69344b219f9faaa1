"""A fix and a what-if add nodes in the same way, so they agree on how many are needed."""

import re

import pytest

from tests.manifests import deployment, node, pod, quota


def owned(document, kind, name):
    document["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return document


def daemonset(cpu):
    return deployment("a/agent", 1, cpu=cpu) | {"kind": "DaemonSet"}


DAEMON_POD = owned(pod("a/agent-x", "n", cpu="100m"), "DaemonSet", "agent")
STATIC_POD = owned(pod("kube-system/proxy-n", "n", cpu="2"), "Node", "n")


@pytest.mark.parametrize(
    ("on_every_node", "cpu", "nodes"),
    [
        pytest.param([daemonset("100m"), DAEMON_POD], "1900m", 2, id="the template is like the running pod"),
        pytest.param([daemonset("2"), DAEMON_POD], "1900m", 4, id="the template has grown"),
        pytest.param([daemonset("2"), DAEMON_POD], "3", None, id="the template has grown too much"),
        pytest.param([DAEMON_POD], "2", 4, id="only a pod of the DaemonSet is known"),
        pytest.param([STATIC_POD], "1900m", 4, id="a static pod"),
    ],
)
def test_both_count_what_runs_on_every_node(ullage, dump, on_every_node, cpu, nodes):
    waiting = [owned(pod(f"a/big-{number}", cpu=cpu), "ReplicaSet", "big") for number in range(4)]
    source = "--from", dump(node("n"), pod("a/filler", "n", cpu="3900m"), *on_every_node, *waiting), "-o", "json"

    why = ullage("why", *source).json["pods"][0]
    what_if = ullage("whatif", "--add-nodes", "n=auto", *source).json

    added_by_fixes = [int(number) for fix in why["fixes"] for number in re.findall(r"add (\d+) node", fix["summary"])]
    assert added_by_fixes == ([nodes] if nodes else [])
    assert (what_if["fits"], what_if["nodes_added"]) == (bool(nodes), nodes or 0)
    if not nodes:
        assert "after its DaemonSets and static pods it has 2 cpu, and a pod needs 3" in why["fix_notes"][0]


FULL_QUOTA = quota("kube-system/full", {"pods": "1"}, {"pods": "1"})


def four_small_pods(dump, *objects):
    waiting = [owned(pod(f"a/small-{number}"), "ReplicaSet", "small") for number in range(4)]
    return "--from", dump(node("n"), pod("a/filler", "n", cpu="2"), *objects, *waiting), "-o", "json"


@pytest.mark.parametrize(
    ("options", "limits"), [({"schedulerName": "other"}, []), ({}, [FULL_QUOTA])], ids=["not evaluated", "refused"]
)
def test_a_fix_keeps_room_for_a_daemonset_pod_that_does_not_start(ullage, dump, options, limits):
    agent = deployment("kube-system/agent", 1, cpu="2", **options) | {"kind": "DaemonSet"}
    running = owned(pod("kube-system/agent-x", "n", cpu="2"), "DaemonSet", "agent")

    why = ullage("why", "a/small", *four_small_pods(dump, agent, running, *limits)).json["pods"][0]

    assert [fix["summary"] for fix in why["fixes"]] == ["add 2 nodes like n"]


def test_a_static_pod_takes_room_even_if_its_mirror_pod_is_refused(ullage, dump):
    source = four_small_pods(dump, STATIC_POD, FULL_QUOTA)

    grown = ullage("whatif", "--add-nodes", "n=auto", *source).json
    copies = ullage("whatif", "--add-nodes", "n=3", "--max-copies", "rs/a/small", *source).json["copies"]

    assert (grown["fits"], grown["nodes_added"]) == (True, 2)
    assert copies == 2
