"""ImageLocality."""

import numpy as np

from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.state import ClusterState

_LEAST, _MOST_EACH = 23 * 2**20, 1000 * 2**20


def score(state: ClusterState, pod: Pod, feasible: Column) -> Column | None:
    """An image counts for less where few nodes have it, so that pods don't all gather on those."""
    containers, present = pod.spec.containers + pod.spec.init_containers, []
    for container in containers:
        tagged = container.image.rfind(":") > container.image.rfind("/")
        sizes = state.node_table.image_sizes(container.image if tagged else f"{container.image}:latest")
        if nodes := np.count_nonzero(sizes):
            present.append((sizes[feasible] * (nodes / len(sizes))).astype(np.int64))
    if not present:
        return None
    most = _MOST_EACH * len(containers)
    scores: Column = 100 * (np.clip(np.sum(present, axis=0), _LEAST, most) - _LEAST) // (most - _LEAST)
    return scores
