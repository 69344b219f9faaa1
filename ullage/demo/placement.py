"""Where the demo's pods land: on a node that the engine allows, but as if over weeks of rollouts."""

import random

from msgspec.structs import replace

from ullage.demo.workloads import DemoWorkload
from ullage.model.pod import Pod
from ullage.model.resources import CAELUS_CPU, KATALYST_CPU, MEASURED_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.scheduling.columns import positions
from ullage.scheduling.plugins import node_resources_fit
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import ClusterState


def state_with_healthy_nodes(snapshot: Snapshot) -> ClusterState:
    """Pods had their nodes before those fell ill."""
    nodes = (replace(n, taints=tuple(t for t in n.taints if not t.is_transient)) for n in snapshot.nodes.values())
    return ClusterState(snapshot, nodes)


def choose_node(scheduler: Scheduler, workload: DemoWorkload, pod: Pod, chance: random.Random) -> int | None:
    """Large pods spread evenly. Small ones land anywhere, which leaves some nodes tight."""
    attempt = scheduler.evaluate(pod, scored=False)
    if not attempt.fits:
        return None
    if workload.kind != "StatefulSet" and not workload.offline:
        return chance.choice(positions(attempt.feasible))
    rooms = [
        one
        for one in node_resources_fit.filter_nodes(scheduler.state, pod)
        if one.resource in (*MEASURED_RESOURCES, KATALYST_CPU, CAELUS_CPU)
    ]
    return max(positions(attempt.feasible), key=lambda at: min(r.free[at] / r.allocatable[at] for r in rooms))
