"""Finds a memory limit that no container can start with, which is a mistake in its unit. The API server accepts it."""

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT, format_quantity
from ullage.model.resources import MEMORY

_ONE_MEBIBYTE = 2**20 * UNIT


def why_memory_limit_is_unusable(pod: Pod) -> str:
    """Return which memory limit of the pod is far too small, and what to write. Empty if there is none."""
    containers = (*pod.spec.init_containers, *pod.spec.containers)
    limits = {f"container {container.name}": container.limits for container in containers}
    limits["the pod"] = pod.spec.pod_limits
    for owner, amounts in limits.items():
        limit = amounts.get(MEMORY, 0)
        if 0 < limit < _ONE_MEBIBYTE:
            size = f"{limit / UNIT:,g} bytes"
            if limit % UNIT:
                size = f"{format_quantity(limit)}, which is {size} (m means thousandths)"
            return f"the memory limit of {owner} is {size}, and nothing can start in that; use the unit Mi or Gi"
    return ""
