"""Draining and losing nodes. Each raises ValueError for text that it can't use."""

from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import CORDON_TAINT, ZONE
from ullage.model.pod import Pod
from ullage.model.selector import Selector, parse_selector
from ullage.model.snapshot import Snapshot
from ullage.model.wording import did_you_mean, join_some, pluralize
from ullage.scheduling.plugins.node_affinity import pinned_nodes
from ullage.sources.kinds import NODE, WORKLOAD_KINDS
from ullage.whatif.plan import Caution, QueueReason, WhatIfPlan, is_node_bound, replacements

_KNOWN_MAKERS = (*WORKLOAD_KINDS, "ReplicationController")


def chosen_nodes(snapshot: Snapshot, text: str) -> list[Node]:
    nodes, names = snapshot.nodes, [name.strip().removeprefix("node/") for name in text.split(",")]
    if all(name in nodes for name in names):
        return [nodes[name] for name in dict.fromkeys(names)]
    keys = {key for node in nodes.values() for key in node.labels}
    if not any(sign in text for sign in "=!(") and (strange := [name for name in names if name not in {*nodes, *keys}]):
        raise ValueError(
            snapshot.sync_status(NODE).problem or f"there is no node {strange[0]}{did_you_mean(strange[0], nodes)}"
        )
    terms = parse_selector(text).requirements
    short = {} if "zone" in keys else {"zone": ZONE}
    selector = Selector({}, tuple(replace(one, key=short.get(one.key, one.key)) for one in terms))
    if found := [node for _, node in sorted(nodes.items()) if terms and selector.matches(node.labels)]:
        return found
    raise ValueError("it selects no node")


def drain(plan: WhatIfPlan, text: str) -> None:
    nodes = chosen_nodes(plan.snapshot, text)
    taints = {node.name: tuple(dict.fromkeys([*node.taints, CORDON_TAINT])) for node in nodes}
    plan.store.put(NODE, [replace(node, cordoned=True, leaving=True, taints=taints[node.name]) for node in nodes])
    evicted = [pod for pod in _pods_on(plan, nodes) if not is_node_bound(pod)]
    plan.evicted += [pod for pod in evicted if not pod.deleted]
    _displace(plan, evicted, "the drain needs --force, and nothing makes them again")
    if holders := [pod.key for pod in evicted if pod.spec.has_local_data and not pod.deleted]:
        plan.cautions.append(
            f"{pluralize(len(holders), 'pod')} with local data, which a drain leaves behind: {join_some(holders)}"
        )


def lose(plan: WhatIfPlan, text: str) -> None:
    lose_nodes(plan, chosen_nodes(plan.snapshot, text))


def lose_nodes(plan: WhatIfPlan, nodes: Sequence[Node]) -> None:
    pods, names = _pods_on(plan, nodes), {node.name for node in nodes}
    for name in names:
        plan.store.remove(NODE, "", name)
    plan.added_nodes = [node for node in plan.added_nodes if node.name not in names]
    theirs = [
        one
        for one in plan.queue
        if is_node_bound(one.template) and names.intersection(pinned_nodes(one.template) or ())
    ]
    plan.delete(filter(is_node_bound, pods), theirs)
    _displace(plan, [pod for pod in pods if not is_node_bound(pod)], "nothing makes them again")
    left = plan.snapshot.nodes.values()
    keys = {rule.topology_key for pod in pods for rule in pod.spec.spread}
    plan.verdict_cautions += until_deleted(pods, {key for key in keys if _domains(nodes, key) - _domains(left, key)})
    plan.node_templates = [
        mould for mould in plan.node_templates if mould.zone in {node.zone for node in left}
    ] or plan.node_templates


def until_deleted(pods: Sequence[Pod], emptied: Container[str]) -> Iterator[Caution]:
    """A lost node is taken to be gone, but its object stays for a while. `emptied` are topology keys."""

    def minds(pod: Pod) -> bool:
        hard = (one for one in pod.spec.spread if one.is_hard and one.node_taints_policy != "Honor")
        return any(one.topology_key in emptied for one in hard)

    proviso = "some pods wait until the lost Nodes are deleted"
    if spreading := sorted(f"{pod.namespace}/{pod.workload}" for pod in pods if minds(pod)):
        yield Caution(
            f"the spread of {join_some(spreading)} counts the empty domain until its Nodes are deleted", False, proviso
        )
    if members := [pod.key for pod in pods if pod.workload_ref[0] == "StatefulSet"]:
        yield Caution(
            f"a StatefulSet makes a lost pod again only once its Node is deleted: {join_some(members)}", False, proviso
        )


def _domains(nodes: Iterable[Node], key: str) -> set[str | None]:
    return {node.labels.get(key) for node in nodes}


def _pods_on(plan: WhatIfPlan, nodes: Iterable[Node]) -> list[Pod]:
    by_node = plan.snapshot.by_node
    return [pod for node in nodes for key, pod in sorted(by_node.group(node.name).items()) if key not in plan.deleted]


def _displace(plan: WhatIfPlan, pods: Sequence[Pod], fate_of_bare_pods: str) -> None:
    plan.delete(pods)
    living = [pod for pod in pods if not pod.deleted]
    plan.queue += replacements((pod for pod in living if pod.controller), QueueReason.DISPLACED)
    if bare := [pod.key for pod in living if not pod.controller]:
        plan.cautions.append(
            f"{pluralize(len(bare), 'bare pod')} would go for good ({join_some(bare)}): {fate_of_bare_pods}"
        )
    if others := [pod.workload_ref[0] for pod in living if pod.controller and pod.workload_ref[0] not in _KNOWN_MAKERS]:
        plan.cautions.append(f"the pods of {join_some(others)} objects are taken to be made again as they are")
