"""The NodeResourcesBalancedAllocation plugin: prefer a node whose CPU and memory would be equally full."""

import numpy as np

from ullage.model.pod import Pod
from ullage.model.resources import CPU, MEMORY
from ullage.scheduling.columns import Column, Floats, Mask, clamp
from ullage.scheduling.plugin import MAX_NODE_SCORE, SchedulerPlugin
from ullage.scheduling.plugins.node_resources_fit import REQUESTED, in_scheduler_units
from ullage.scheduling.state import ClusterState


def score_nodes(state: ClusterState, pod: Pod, nodes: Column) -> Column | None:
    """Score each node by 1 minus the standard deviation of its requested shares of CPU and of memory."""
    if not pod.requests.get(CPU) and not pod.requests.get(MEMORY):
        return None
    cpu_share, has_cpu = _requested_share(state, pod, CPU, nodes)
    memory_share, has_memory = _requested_share(state, pod, MEMORY, nodes)
    deviation = np.where(has_cpu & has_memory, np.abs((cpu_share - memory_share) / 2), 0)
    scores: Column = ((1 - deviation) * MAX_NODE_SCORE).astype(np.int64)
    return scores


def _requested_share(state: ClusterState, pod: Pod, resource: str, nodes: Column) -> tuple[Floats, Mask]:
    """Return the share of the resource that would be requested with the pod, and whether each node has any of it."""
    with_pod = state.count(REQUESTED, resource)[nodes] + clamp(pod.requests.get(resource, 0))
    requested = in_scheduler_units(resource, with_pod)
    allocatable = in_scheduler_units(resource, state.node_table.allocatable(resource)[nodes])
    return np.minimum(1, requested / np.maximum(1, allocatable)), allocatable > 0


PLUGIN = SchedulerPlugin("NodeResourcesBalancedAllocation", score=score_nodes)
