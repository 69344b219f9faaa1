"""The DaemonSet pods that come with new nodes and new DaemonSets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import NodeAffinity
from ullage.model.pod import Pod
from ullage.model.snapshot import Input, Snapshot
from ullage.scheduling.daemons import daemon_pods
from ullage.scheduling.state import State
from ullage.whatif.plan import Arrival, Plan, Role, owned, remade


def daemon_arrivals(plan: Plan, state: State, added: Sequence[Node]) -> Iterator[Arrival]:
    rolled_out = {(template.namespace, template.maker) for template in plan.daemon_sets}
    existing = _existing(plan.judge.snapshot, added) if added else ()
    kept = ((_resized(plan, pod), names) for pod, names in existing if (pod.namespace, pod.maker) not in rolled_out)
    for template, among in (*kept, *((template, None) for template in plan.daemon_sets)):
        for node, pod in daemon_pods(state, template, among):
            yield Arrival(f"{template.workload}-{node}", pod, Role.ADDED if among is None else Role.DAEMON)


def _resized(plan: Plan, template: Pod) -> Pod:
    if not (new := plan.resized_daemons.get((template.namespace, template.maker))):
        return template
    return replace(
        template, spec=replace(template.spec, containers=new.containers, init_containers=new.init_containers)
    )


def _existing(snapshot: Snapshot, added: Sequence[Node]) -> Iterator[tuple[Pod, set[str]]]:
    """Each template, with the new nodes to try it on."""
    known = snapshot.index(Input.DAEMON_SETS)
    for one in (one for one in known if one.template):
        yield owned(one.template, (one.kind, one.name)), {node.name for node in added}
    # Where a DaemonSet itself is not known, a pod stands in. Its affinity has been overwritten with a tie to its
    # node, so it is taken to run on the pools that it runs on now, and on any that is new.
    models, homes = {}, defaultdict(set)
    for pod in snapshot.by_node:
        if (owner := pod.controller) and owner.kind == "DaemonSet" and not known.get(pod.namespace, owner.name):
            models[pod.namespace, owner.name] = pod
            homes[pod.namespace, owner.name].add(getattr(snapshot.nodes.get(pod.node), "pool", None))
    pools = {node.pool for node in snapshot.nodes.values()}
    for key, pod in models.items():
        spec = replace(pod.spec, affinity=replace(pod.spec.affinity, node_affinity=NodeAffinity()))
        yield (
            remade(replace(pod, spec=spec)),
            {one.name for one in added if one.pool in homes[key] or one.pool not in pools},
        )
