"""The DaemonSet pods that come with new nodes and new DaemonSets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import NodeAffinity
from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.scheduling.daemonsets import daemonset_pods
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import DAEMON_SET
from ullage.whatif.plan import QueuedPod, QueueReason, WhatIfPlan, recreated, with_owner


def daemon_arrivals(plan: WhatIfPlan, state: ClusterState, added: Sequence[Node]) -> Iterator[QueuedPod]:
    rolled_out = {(template.namespace, template.workload_ref) for template in plan.daemon_sets}
    existing = _existing(plan.explainer.snapshot, added) if added else ()
    kept = (
        (_resized(plan, pod), names) for pod, names in existing if (pod.namespace, pod.workload_ref) not in rolled_out
    )
    for template, among in (*kept, *((template, None) for template in plan.daemon_sets)):
        for node, pod in daemonset_pods(state, template, among):
            yield QueuedPod(
                f"{template.workload}-{node}", pod, QueueReason.ADDED if among is None else QueueReason.DAEMON
            )


def _resized(plan: WhatIfPlan, template: Pod) -> Pod:
    if not (new := plan.resized_daemons.get((template.namespace, template.workload_ref))):
        return template
    return replace(
        template, spec=replace(template.spec, containers=new.containers, init_containers=new.init_containers)
    )


def _existing(snapshot: Snapshot, added: Sequence[Node]) -> Iterator[tuple[Pod, set[str]]]:
    """Each template, with the new nodes to try it on."""
    known = snapshot.index(DAEMON_SET)
    for one in known:
        if one.template:
            yield with_owner(one.template, (one.kind, one.name)), {node.name for node in added}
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
            recreated(replace(pod, spec=spec)),
            {one.name for one in added if one.pool in homes[key] or one.pool not in pools},
        )
