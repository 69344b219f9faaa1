"""How far a fix may safely lower a request."""

from itertools import takewhile

from msgspec.structs import replace

from ullage.framework.amounts import round_amounts_below
from ullage.model.requests import scheduler_requests
from ullage.model.resources import CAELUS_MEMORY, CPU, KATALYST_MEMORY, MEMORY, PODS
from ullage.model.snapshot import Snapshot
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.lower_request import LowerRequest
from ullage.triage.fixes.target import TargetWorkload

_MAX_CUT_RATIO = 4
"""A request is never cut to less than a quarter of itself, or of the largest node if it is larger than that."""
_MEMORY_RESOURCES = (MEMORY, KATALYST_MEMORY, CAELUS_MEMORY)


def deepest_cut(explainer: Explainer, target: TargetWorkload, resource: str) -> LowerRequest | None:
    """Return the step that lowers the request as far as is safe, or None if it can't be lowered."""
    snapshot = explainer.snapshot
    pod = target.example_pod
    requested = pod.requests.get(resource, 0)
    if resource == PODS or resource.startswith("hugepages-") or not requested:
        return None
    largest_node = max((node.allocatable.get(resource, 0) for node in snapshot.nodes.values()), default=0)
    floor = min(requested, largest_node or requested) // _MAX_CUT_RATIO
    cautions: tuple[str, ...] = ()
    if resource in _MEMORY_RESOURCES:
        floor = max(floor, memory_in_use(snapshot, target, resource))
        if not target.running:
            cautions = ("None of its pods runs, so Ullage does not know how much memory they need.",)
    cpu_used = max(filter(None, _usage(snapshot, target, CPU)), default=0) if resource == CPU else 0
    containers = frozenset(container.name for container in target.template.containers + target.template.init_containers)
    admission = explainer.admission_to(target.namespace)
    sizes = list(takewhile(lambda size: size >= floor, round_amounts_below(resource, requested)))
    for size in reversed(sizes):
        step = LowerRequest(resource, size, pod.spec, containers, cautions, cpu_used)
        spec = step.edited(pod.spec)
        # Each container is rounded down, so their sum may fall below the floor. A LimitRange may have a floor too.
        if floor <= scheduler_requests(spec)[resource] < requested and not admission.validate(replace(pod, spec=spec)):
            return step
    return None


def memory_in_use(snapshot: Snapshot, target: TargetWorkload, resource: str = MEMORY) -> int:
    """Return the most memory that a running pod uses. A pod that is not measured counts with its whole request."""
    most = 0
    for pod, used in zip(target.running, _usage(snapshot, target, MEMORY), strict=True):
        requested = pod.requests.get(resource) or target.example_pod.requests.get(resource, 0)
        most = max(most, requested if used is None else used)
    return most


def _usage(snapshot: Snapshot, target: TargetWorkload, resource: str) -> list[int | None]:
    measured = snapshot.metrics.pods if snapshot.metrics else {}
    return [measured.get(pod.key, {}).get(resource) for pod in target.running]
