"""Which nodes a what-if copies, and which it counts in its comparison."""

import pytest

from tests.manifests import pod, taint, zoned_node

DOWN = zoned_node("down", labels={"pool": "p"}, cpu="64", ready="False")
VIRTUAL = zoned_node("virtual", labels={"pool": "aci", "type": "virtual-kubelet"}, cpu="10k")
READY = zoned_node("ready", labels={"pool": "p"})


@pytest.mark.parametrize(
    ("name", "error"),
    [("down", "down is not ready"), ("virtual", "is a virtual node"), ("aci", "pool aci has no node to copy")],
)
def test_a_node_that_is_not_ready_or_virtual_is_not_copied(ullage, dump, name, error):
    answer = ullage("whatif", "--from", dump(DOWN, VIRTUAL, READY), "--add-nodes", f"{name}=1")
    assert answer.status == 2
    assert error in answer.err


def test_a_pool_grows_from_its_ready_nodes_and_only_real_workers_are_compared(ullage, dump):
    system = zoned_node("system", cpu="2", taints=[taint("CriticalAddonsOnly")])
    path = dump(DOWN, VIRTUAL, READY, system, pod("a/p", "ready"))
    rows = ullage("whatif", "--from", path, "--add-nodes", "p=1", "-o", "json").json["compared"]
    cpu = next(row for row in rows if (row["kind"], row["resource"]) == ("room", "cpu"))
    assert (cpu["before"]["limit"], cpu["after"]["limit"]) == (6, 10)
