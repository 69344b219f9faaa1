"""The ImageLocality plugin: prefer a node that has already pulled the pod's images."""

import numpy as np

from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.plugin import MAX_NODE_SCORE, SchedulerPlugin
from ullage.scheduling.state import ClusterState

# kube-scheduler's thresholds. A node with fewer bytes than the first scores 0, and with more than the second 100.
_MIN_BYTES = 23 * 2**20
_MAX_BYTES_PER_CONTAINER = 1000 * 2**20


def score_nodes(state: ClusterState, pod: Pod, nodes: Column) -> Column | None:
    """Score each node by the total size of the pod's images that it has.

    An image's size is scaled by the share of nodes that have it, so that pods do not all gather on a few nodes.
    """
    containers = pod.spec.containers + pod.spec.init_containers
    scaled_sizes = []
    for container in containers:
        sizes = state.node_table.image_sizes(_with_tag(container.image))
        if nodes_with_image := np.count_nonzero(sizes):
            share_of_nodes = nodes_with_image / len(sizes)
            scaled_sizes.append((sizes[nodes] * share_of_nodes).astype(np.int64))
    if not scaled_sizes:
        return None
    max_bytes = _MAX_BYTES_PER_CONTAINER * len(containers)
    total_bytes = np.clip(np.sum(scaled_sizes, axis=0), _MIN_BYTES, max_bytes)
    scores: Column = MAX_NODE_SCORE * (total_bytes - _MIN_BYTES) // (max_bytes - _MIN_BYTES)
    return scores


def _with_tag(image: str) -> str:
    has_tag = image.rfind(":") > image.rfind("/")  # A colon before the last slash belongs to the registry's port.
    return image if has_tag else f"{image}:latest"


PLUGIN = SchedulerPlugin("ImageLocality", score=score_nodes)
