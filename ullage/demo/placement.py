"""Where the demo's pods land: on a node that the engine allows, but as if over weeks of rollouts."""

import random

from msgspec.structs import replace

from ullage.demo.workloads import DemoWorkload
from ullage.framework.pipeline import Pipeline
from ullage.model.pod import Pod
from ullage.model.resources import CAELUS_CPU, KATALYST_CPU, MEASURED_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.scheduling.columns import positions
from ullage.scheduling.plugins import node_resources_fit
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import ClusterState


def scheduler_with_healthy_nodes(snapshot: Snapshot) -> Scheduler:
    """Return a scheduler that ignores the taints of unhealthy nodes, since the pods were placed before those came."""
    nodes = [
        replace(node, taints=tuple(taint for taint in node.taints if not taint.is_transient))
        for node in snapshot.nodes.values()
    ]
    return Scheduler(ClusterState(snapshot, nodes))


def choose_node(pipeline: Pipeline, workload: DemoWorkload, pod: Pod, chance: random.Random) -> int | None:
    """Large pods spread evenly. Small ones land anywhere, which leaves some nodes tight."""
    scheduler = pipeline.scheduler
    attempt = scheduler.evaluate(pod, scored=False)
    if not attempt.fits or pipeline.is_held(pod):
        return None
    if workload.kind != "StatefulSet" and not workload.offline:
        return chance.choice(positions(attempt.feasible))
    rooms = [
        one
        for one in node_resources_fit.filter_nodes(scheduler.state, pod)
        if one.resource in (*MEASURED_RESOURCES, KATALYST_CPU, CAELUS_CPU)
    ]
    return max(positions(attempt.feasible), key=lambda at: min(r.free[at] / r.allocatable[at] for r in rooms))
