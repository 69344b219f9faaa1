"""The `drain` and `lose` verbs."""

from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec.structs import replace

from ullage.framework.nodes import is_node_bound
from ullage.model.node import Node
from ullage.model.placement import CORDON_TAINT, ZONE
from ullage.model.pod import Pod
from ullage.model.selector import Selector, parse_selector
from ullage.model.snapshot import Snapshot
from ullage.model.wording import did_you_mean, join_some, pluralize
from ullage.scheduling.plugins.node_affinity import pinned_nodes
from ullage.sources.kinds import NODE, WORKLOAD_KINDS
from ullage.whatif.plan import Caution, WhatIfPlan
from ullage.whatif.queue import QueueReason, replacements

_KNOWN_CONTROLLERS = (*WORKLOAD_KINDS, "ReplicationController")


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
    _displace(plan, pods, about_bare_pods="the drain needs --force, and no controller creates them again")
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
    """Remove the nodes with all their pods, as if they had failed and their Node objects had been deleted."""
    pods = _pods_on(plan, nodes)
    names = {node.name for node in nodes}
    for name in names:
        plan.store.remove(NODE, "", name)
    plan.new_nodes = [new for new in plan.new_nodes if new.node.name not in names]
    queued_for_them = [
        queued
        for queued in plan.queue
        if is_node_bound(queued.template) and names.intersection(pinned_nodes(queued.template) or ())
    ]
    plan.delete(filter(is_node_bound, pods), queued_for_them)
    _displace(plan, [pod for pod in pods if not is_node_bound(pod)], about_bare_pods="no controller creates them again")

    remaining = plan.snapshot.nodes.values()
    spread_keys = {constraint.topology_key for pod in pods for constraint in pod.spec.spread}
    emptied_keys = {key for key in spread_keys if _domains(nodes, key) - _domains(remaining, key)}
    plan.all_cautions += lingering_node_cautions(pods, emptied_keys)
    remaining_zones = {node.zone for node in remaining}
    if templates := [template for template in plan.node_templates if template.node.zone in remaining_zones]:
        plan.node_templates = templates


def lingering_node_cautions(lost_pods: Sequence[Pod], emptied_keys: Container[str]) -> Iterator[Caution]:
    """Yield cautions about pods that wait for as long as the objects of the lost nodes exist.

    The simulation deletes those objects at once, and a real cluster may keep them for long. `emptied_keys` are the
    topology keys that have lost a whole domain.
    """

    def counts_empty_domain(pod: Pod) -> bool:
        return any(
            constraint.is_hard and constraint.node_taints_policy != "Honor" and constraint.topology_key in emptied_keys
            for constraint in pod.spec.spread
        )

    suffix = "some pods wait until the lost Nodes are deleted"
    if spreading := sorted(f"{pod.namespace}/{pod.workload}" for pod in lost_pods if counts_empty_domain(pod)):
        text = f"the topology spread of {join_some(spreading)} counts the empty domain until its Nodes are deleted"
        yield Caution(text, verdict_suffix=suffix)
    if members := [pod.key for pod in lost_pods if pod.workload_ref.kind == "StatefulSet"]:
        text = f"a StatefulSet replaces a lost pod only once its Node is deleted: {join_some(members)}"
        yield Caution(text, verdict_suffix=suffix)


def _domains(nodes: Iterable[Node], topology_key: str) -> set[str | None]:
    return {node.labels.get(topology_key) for node in nodes}


def _pods_on(plan: WhatIfPlan, nodes: Iterable[Node]) -> list[Pod]:
    by_node = plan.snapshot.by_node
    return [pod for node in nodes for key, pod in sorted(by_node.group(node.name).items()) if key not in plan.deleted]


def _displace(plan: WhatIfPlan, pods: Sequence[Pod], about_bare_pods: str) -> None:
    """Delete the pods, and queue what their controllers would create in their place."""
    plan.delete(pods)
    not_terminating = [pod for pod in pods if not pod.deleted]
    controlled = [pod for pod in not_terminating if pod.controller]
    plan.queue += replacements(controlled, QueueReason.DISPLACED)
    if bare := [pod.key for pod in not_terminating if not pod.controller]:
        plan.add_caution(f"{pluralize(len(bare), 'bare pod')} would be lost ({join_some(bare)}): {about_bare_pods}")
    if kinds := [pod.workload_ref.kind for pod in controlled if pod.workload_ref.kind not in _KNOWN_CONTROLLERS]:
        plan.add_caution(f"Ullage assumes that the pods of {join_some(kinds)} objects are created again unchanged")
