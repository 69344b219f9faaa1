"""Names the LimitRange that gave a pod a request or limit, when that amount is what stops the pod.

Such an amount is in no manifest, so its owner would look for it in vain.
"""

import re
from collections.abc import Iterator, Sequence

from ullage.framework.amounts import manifest_quantity
from ullage.framework.defaults import LIMIT_RANGER_ANNOTATION
from ullage.framework.node_verdict import NodeVerdict
from ullage.framework.status import Status
from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.scheduling.plugins.node_resources_fit import InsufficientResource
from ullage.sources.kinds import LIMIT_RANGE

_ANNOTATION_PART = re.compile(r"[:;] ([^:;]+) (request|limit) for (?:init )?container ([^;]+)")


def limit_range_cautions(
    snapshot: Snapshot, pod: Pod, statuses: Sequence[Status], nodes: NodeVerdict | None
) -> Iterator[str]:
    """Yield a sentence for each default from a LimitRange that plays a part in stopping the pod."""
    annotation = pod.annotations.get(LIMIT_RANGER_ANNOTATION)
    if not annotation:
        return
    containers = {container.name: container for container in pod.spec.containers + pod.spec.init_containers}
    for resources, field, container_name in _ANNOTATION_PART.findall(annotation):
        container = containers.get(container_name)
        if container is None:
            continue
        amounts = container.requests if field == "request" else container.limits
        for resource in resources.split(", "):
            stops_pod = _fails_check(statuses, resource, field) or (field == "request" and _is_scarce(nodes, resource))
            if stops_pod and resource in amounts:
                amount = amounts[resource]
                origin = _origin(snapshot, pod.namespace, resource, field, amount)
                yield (
                    f"container {container_name} sets no {resource} {field}, "
                    f"and got {manifest_quantity(resource, amount)} as the default of {origin}"
                )


def _fails_check(statuses: Sequence[Status], resource: str, field: str) -> bool:
    """Return whether a check, such as a quota or the API server's validation, stops the pod for this amount."""
    keys = {resource, f"requests.{resource}"} if field == "request" else {f"limits.{resource}"}
    for status in statuses:
        if any(shortfall.resource in keys for blocker in status.blockers for shortfall in blocker.shortfalls):
            return True
        if status.stops_pod and not status.blockers and resource in status.message and field in status.message:
            return True
    return False


def _is_scarce(nodes: NodeVerdict | None, resource: str) -> bool:
    if nodes is None or nodes.result.feasible.any():
        return False
    return any(
        isinstance(failure, InsufficientResource) and failure.resource == resource and failure.nodes.any()
        for failure in nodes.result.failures
    )


def _origin(snapshot: Snapshot, namespace: str, resource: str, field: str, amount: int) -> str:
    """Return the LimitRange that has this default. The API server's annotation does not name it."""
    for limit_range in snapshot.index(LIMIT_RANGE).by_name(namespace):
        for item in limit_range.bounds:
            defaults = item.default_requests if field == "request" else item.default_limits
            if defaults.get(resource) == amount:
                return f"LimitRange {limit_range.key}"
    return "a LimitRange that has changed since, or that Ullage can't read"
