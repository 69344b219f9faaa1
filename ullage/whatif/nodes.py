"""The `drain`, `lose` and `delete-nodes` verbs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ullage.framework.nodes import is_node_bound
from ullage.model.node import Node
from ullage.model.placement import CORDON_TAINT, ZONE
from ullage.model.pod import Pod
from ullage.model.selector import Selector, parse_selector
from ullage.model.snapshot import Snapshot
from ullage.model.wording import did_you_mean, join_some, pluralize
from ullage.scheduling.plugins.node_affinity import pinned_nodes
from ullage.sources.kinds import NODE
from ullage.whatif.budgets import budgets_not_evaluated
from ullage.whatif.disruption import disruption_cautions, mark_cautions, recreated_pods
from ullage.whatif.outage import (
    as_left_behind,
    as_unreachable,
    slow_eviction_cautions,
    why_not_replaced,
    zones_without_eviction,
)
from ullage.whatif.plan import WhatIfPlan
from ullage.whatif.queue import QueueReason, replacements


def select_nodes(snapshot: Snapshot, text: str) -> list[Node]:
    """Return the nodes that a list of names or a label selector stands for. `zone` is short for the zone label."""
    nodes = snapshot.nodes
    names = [name.strip().removeprefix("node/") for name in text.split(",")]
    if all(name in nodes for name in names):
        return [nodes[name] for name in dict.fromkeys(names)]
    label_keys = {key for node in nodes.values() for key in node.labels}
    has_operator = any(sign in text for sign in "=!(")
    unknown = next((name for name in names if name not in nodes and name not in label_keys), None)
    if unknown is not None and not has_operator:
        raise ValueError(
            snapshot.sync_status(NODE).problem or f"there is no node {unknown}{did_you_mean(unknown, nodes)}"
        )
    requirements = parse_selector(text).requirements
    if "zone" not in label_keys:
        requirements = tuple(replace(term, key=ZONE) if term.key == "zone" else term for term in requirements)
    selector = Selector(match_expressions=requirements)
    selected = [node for _, node in sorted(nodes.items()) if selector.matches(node.labels)]
    if not requirements or not selected:
        raise ValueError("it selects no node")
    return selected


def drain(plan: WhatIfPlan, text: str) -> None:
    """Cordon the nodes and evict their pods, as `kubectl drain --ignore-daemonsets` does."""
    nodes = select_nodes(plan.snapshot, text)
    plan.store.put(NODE, map(_cordoned, nodes))
    pods = [pod for pod in _pods_on(plan, nodes) if not is_node_bound(pod)]
    evicted = [pod for pod in pods if not pod.deleted]
    plan.evicted += evicted
    plan.not_evaluated += budgets_not_evaluated(plan.snapshot, evicted)
    plan.all_cautions += mark_cautions(evicted)
    _displace(plan, pods, is_drain=True)
    if with_data := [pod.key for pod in evicted if pod.spec.has_local_data]:
        plan.add_caution(
            f"{pluralize(len(with_data), 'pod')} with local data, which a drain leaves behind: {join_some(with_data)}"
        )


def _cordoned(node: Node) -> Node:
    taints = node.taints if CORDON_TAINT in node.taints else (*node.taints, CORDON_TAINT)
    return replace(node, cordoned=True, leaving=True, taints=taints)


def lose(plan: WhatIfPlan, text: str) -> None:
    lose_nodes(plan, select_nodes(plan.snapshot, text))


def lose_nodes(plan: WhatIfPlan, nodes: Sequence[Node]) -> None:
    """Make the nodes fail. As in a real outage, their Node objects remain, and so do the objects of their pods."""
    names = {node.name for node in nodes}
    plan.lost_nodes |= names
    plan.store.put(NODE, [as_unreachable(node, plan.now) for node in nodes])
    _forget_new_nodes(plan, names)
    snapshot = plan.snapshot
    halted_zones = zones_without_eviction(snapshot.nodes.values())
    displaced = []
    not_replaced: dict[str, list[Pod]] = defaultdict(list)
    for node in nodes:
        evicts = node.zone not in halted_zones
        for pod in _pods_on(plan, [node]):
            plan.deleted[pod.key] = pod
            if remains := as_left_behind(pod, plan.now, node_evicts=evicts):
                plan.left_behind[pod.key] = remains
            if is_node_bound(pod):
                continue
            if why := why_not_replaced(snapshot, pod, node_evicts=evicts):
                not_replaced[why].append(pod)
            else:
                displaced.append(pod)
    _displace(plan, displaced)
    for why, pods in not_replaced.items():
        plan.queue += replacements(pods, QueueReason.DISPLACED, not_created_because=why)
    plan.all_cautions += slow_eviction_cautions(displaced)


def delete(plan: WhatIfPlan, text: str) -> None:
    delete_nodes(plan, select_nodes(plan.snapshot, text))


def delete_nodes(plan: WhatIfPlan, nodes: Sequence[Node]) -> None:
    """Delete the Node objects, whether or not the nodes are lost. Kubernetes then removes all their pods."""
    names = {node.name for node in nodes}
    pods = _pods_on(plan, nodes)
    for name in names:
        plan.store.remove(NODE, "", name)
    plan.lost_nodes -= names
    plan.left_behind = {key: pod for key, pod in plan.left_behind.items() if pod.node not in names}
    _forget_new_nodes(plan, names)
    not_created = [queued for queued in plan.queue if queued.not_created_because and queued.previous_node in names]
    plan.delete(filter(is_node_bound, pods), not_created)
    pods += [plan.deleted[queued.key] for queued in not_created]
    _displace(plan, [pod for pod in pods if not is_node_bound(pod)])


def _forget_new_nodes(plan: WhatIfPlan, gone: set[str]) -> None:
    """Take out of the plan what would have come to these nodes, and the new nodes of a zone that has none left."""
    plan.new_nodes = [new for new in plan.new_nodes if new.node.name not in gone]
    queued_for_them = [
        queued
        for queued in plan.queue
        if is_node_bound(queued.template) and gone.intersection(pinned_nodes(queued.template) or ())
    ]
    plan.delete((), queued_for_them)
    if plan.node_templates:
        remaining_zones = {node.zone for node in plan.remaining_nodes}
        if templates := [template for template in plan.node_templates if template.node.zone in remaining_zones]:
            plan.node_templates = templates


def _pods_on(plan: WhatIfPlan, nodes: Iterable[Node]) -> list[Pod]:
    by_node = plan.snapshot.by_node
    return [pod for node in nodes for key, pod in sorted(by_node.group(node.name).items()) if key not in plan.deleted]


def _displace(plan: WhatIfPlan, pods: Sequence[Pod], *, is_drain: bool = False) -> None:
    """Delete the pods, and queue what their controllers would create in their place."""
    plan.delete(pods)
    running = [pod for pod in pods if not pod.deleted]
    plan.queue += replacements(recreated_pods(plan.snapshot, running), QueueReason.DISPLACED)
    plan.all_cautions += disruption_cautions(plan.snapshot, [running], is_drain=is_drain)
