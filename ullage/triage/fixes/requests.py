"""How far a request may safely be lowered."""

from itertools import takewhile

from msgspec.structs import replace

from ullage.model.requests import scheduler_requests
from ullage.model.resources import CAELUS_MEMORY, CPU, KATALYST_MEMORY, MEMORY, PODS
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.amounts import round_amounts_below
from ullage.triage.fixes.pod_steps import LowerRequest
from ullage.triage.fixes.target import TargetWorkload

_DEEPEST_CUT = 4
"""A request is cut at most to this part of itself, or of the largest node if it exceeds that."""
_MEMORIES = (MEMORY, KATALYST_MEMORY, CAELUS_MEMORY)


def deepest_cut(judge: Explainer, target: TargetWorkload, resource: str) -> LowerRequest | None:
    model, template = target.example_pod, target.template
    if resource == PODS or resource.startswith("hugepages-") or not (asked := model.requests.get(resource)):
        return None
    largest = max((node.allocatable.get(resource, 0) for node in judge.snapshot.nodes.values()), default=0)
    floor = min(asked, largest or asked) // _DEEPEST_CUT
    notes: tuple[str, ...] = ()
    if resource in _MEMORIES:
        floor = max(floor, memory_in_use(judge, target, resource))
        notes = () if target.running else ("No pod of it runs, so how much memory it needs is not known.",)
    names = frozenset(container.name for container in template.containers + template.init_containers)
    used = max(filter(None, _usage(judge, target, CPU)), default=0) if resource == CPU else 0
    door, deepest = judge.admission_to(target.namespace), None
    sizes = list(takewhile(lambda size: size >= floor, round_amounts_below(resource, asked)))
    for size in reversed(sizes):  # A LimitRange may set a floor of its own.
        deepest = LowerRequest(resource, size, model.spec, names, notes, used)
        spec = deepest.edited(model.spec)
        # Each container is rounded down, so their sum may come out below the size.
        if floor <= scheduler_requests(spec)[resource] < asked and not door.validate(replace(model, spec=spec)):
            return deepest
    return None


def memory_in_use(judge: Explainer, target: TargetWorkload, resource: str = MEMORY) -> int:
    """By its hungriest pod. One that isn't measured is taken to use all that it asks for."""
    asked = [pod.requests.get(resource) or target.example_pod.requests.get(resource, 0) for pod in target.running]
    usage = zip(asked, _usage(judge, target, MEMORY), strict=True)
    return max((request if used is None else used for request, used in usage), default=0)


def _usage(judge: Explainer, target: TargetWorkload, resource: str) -> list[int | None]:
    measured = judge.snapshot.metrics.pods if judge.snapshot.metrics else {}
    return [measured.get(pod.key, {}).get(resource) for pod in target.running]
