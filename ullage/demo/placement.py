"""Chooses nodes for the demo's pods. Every choice is one that the scheduler allows, but the result is uneven."""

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

_BALANCED_RESOURCES = (*MEASURED_RESOURCES, KATALYST_CPU, CAELUS_CPU)


def scheduler_with_healthy_nodes(snapshot: Snapshot) -> Scheduler:
    """Return a scheduler that ignores the taints of unhealthy nodes, since the pods were placed before those came."""
    nodes = [
        replace(node, taints=tuple(taint for taint in node.taints if not taint.is_transient))
        for node in snapshot.nodes.values()
    ]
    return Scheduler(ClusterState(snapshot, nodes))


def choose_node(pipeline: Pipeline, workload: DemoWorkload, pod: Pod, rng: random.Random) -> int | None:
    """Return the position of a node for the pod, or None if the pod has to stay pending.

    StatefulSets and offline jobs have large pods, which go to the emptiest node. Other pods go to a random node,
    which leaves some nodes nearly full, as weeks of rollouts would.
    """
    scheduler = pipeline.scheduler
    result = scheduler.evaluate(pod, scored=False)
    if not result.fits or pipeline.is_held(pod):
        return None
    feasible = positions(result.feasible)
    if workload.kind != "StatefulSet" and not workload.offline:
        return rng.choice(feasible)
    resources = [
        fit for fit in node_resources_fit.filter_nodes(scheduler.state, pod) if fit.resource in _BALANCED_RESOURCES
    ]

    def least_free_share(position: int) -> float:
        shares: list[float] = [resource.free[position] / resource.allocatable[position] for resource in resources]
        return min(shares)

    return max(feasible, key=least_free_share)
