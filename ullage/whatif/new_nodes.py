"""Adding nodes. Text that can't be used raises ValueError."""

from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice

from ullage.model.node import Node, node_from_template
from ullage.model.snapshot import Snapshot
from ullage.model.wording import did_you_mean
from ullage.sources.kinds import NODE
from ullage.sources.objects import read_objects
from ullage.whatif.plan import WhatIfPlan
from ullage.whatif.scenario import is_file

MAX_NODES = 5000


def add_nodes(plan: WhatIfPlan, text: str) -> None:
    name, _, number = (part.strip() for part in text.rpartition("="))
    if not (
        name and (number.lower() == "auto" or (number.isdecimal() and len(number) < 9 and int(number) <= MAX_NODES))
    ):
        raise ValueError(f"it must end in =auto, or in a number up to {MAX_NODES:,}")
    moulds = _moulds(plan, name)
    plan.namespaces_to_retry.add("")
    if number.isdecimal():
        plan.added_nodes += (made := twins(plan.snapshot, moulds, int(number)))
        plan.store.put(NODE, made)
    elif plan.node_templates:
        raise ValueError("only one kind of node can be counted automatically")
    else:
        plan.node_templates = moulds


def twins(snapshot: Snapshot, moulds: Sequence[Node], number: int) -> list[Node]:
    def of(mould: Node) -> Iterator[Node]:
        # A name that pods are still bound to would bring those pods with it.
        names = (f"{mould.name}-new-{at}" for at in count(1))
        return (
            node_from_template(mould, name)
            for name in names
            if name not in snapshot.nodes and not snapshot.by_node.group(name)
        )

    return [next(line) for line in islice(cycle(map(of, moulds)), number)]


def closed_zones(plan: WhatIfPlan) -> Iterator[str]:
    """New nodes are no help in a zone that is down."""
    added = {node.name for node in plan.added_nodes}
    alive = {node.zone for name, node in plan.snapshot.nodes.items() if name not in added}
    lost = {node.zone for node in plan.explainer.snapshot.nodes.values()} - alive - {""}
    for zone in sorted(lost & {node.zone for node in (*plan.added_nodes, *plan.node_templates)}):
        yield f"nodes are added in {zone}, which has lost all that it had"


def _moulds(plan: WhatIfPlan, name: str) -> list[Node]:
    """A pool grows evenly in those of its zones that still take pods."""
    nodes = plan.explainer.snapshot.nodes
    if name in nodes:
        return [nodes[name]]
    if pool := [node for _, node in sorted(nodes.items()) if node.pool == name]:
        zones = {node.zone for node in plan.snapshot.nodes.values() if not node.cordoned}
        firsts = {node.zone: node for node in reversed([node for node in pool if node.zone in zones] or pool)}
        return [firsts[zone] for zone in sorted(firsts)]
    return [_from_file(plan.explainer.snapshot, name)]


def _from_file(snapshot: Snapshot, name: str) -> Node:
    if not is_file(name):
        known = {*snapshot.nodes, *(node.pool for node in snapshot.nodes.values())}
        raise ValueError(f"there is no node, pool or file {name}{did_you_mean(name, known)}")
    found = [one for one in read_objects([name]) if one.kind.lower() == "node"]
    if len(found) != 1:
        raise ValueError(f"{name} must hold one Node, and holds {len(found)}")
    with found[0].error_context():
        node = NODE.decode(found[0].document)
    if not (isinstance(node, Node) and node.allocatable.get("pods")):
        raise ValueError(f"the Node in {name} needs status.allocatable, with cpu, memory and pods")
    return node
