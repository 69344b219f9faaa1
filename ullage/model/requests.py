"""How Kubernetes adds up a pod's containers. kube-throttler has a sum of its own."""

from collections.abc import Callable, Mapping

from ullage.model.pod import Container, ContainerResize, PodSpec
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, PODS, Amounts, max_amounts, round_like_scheduler, total

NO_RESIZES: Mapping[str, ContainerResize] = {}


def scheduler_requests(
    spec: PodSpec, resizes: Mapping[str, ContainerResize] = NO_RESIZES, *, infeasible: bool = False
) -> Amounts:
    requests = pod_requests(spec, resizes, infeasible=infeasible)
    return round_like_scheduler(total([requests, spec.overhead])) | {PODS: UNIT}


def pod_requests(
    spec: PodSpec, resizes: Mapping[str, ContainerResize] = NO_RESIZES, *, infeasible: bool = False
) -> Amounts:
    """Without the overhead. `infeasible` says that the kubelet has refused the resize that the spec asks for."""

    def held(container: Container) -> Amounts:
        if resize := resizes.get(container.name):
            return max_amounts([{} if infeasible else container.requests, resize.requests, resize.allocated])
        return container.requests

    return _peak(spec, held, lambda container: container.requests) | _pod_level(spec.pod_requests)


def pod_limits(
    spec: PodSpec, resizes: Mapping[str, ContainerResize] = NO_RESIZES, *, infeasible: bool = False
) -> Amounts:
    def held(container: Container) -> Amounts:
        if resize := resizes.get(container.name):
            return max_amounts([{} if infeasible else container.limits, resize.limits])
        return container.limits

    return _peak(spec, held, lambda container: container.limits) | _pod_level(spec.pod_limits)


def qos_class(spec: PodSpec) -> str:
    sized = [(spec.pod_requests, spec.pod_limits)]
    if not any(sized[0]):
        sized = [(container.requests, container.limits) for container in spec.containers + spec.init_containers]
    pairs = [(requests.get(name, 0), limits.get(name, 0)) for requests, limits in sized for name in (CPU, MEMORY)]
    if not any(map(any, pairs)):
        return "BestEffort"
    return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"


def _is_pod_level(resource: str) -> bool:
    return resource in (CPU, MEMORY) or resource.startswith("hugepages-")


def _peak(
    spec: PodSpec, running: Callable[[Container], Amounts], starting: Callable[[Container], Amounts]
) -> dict[str, int]:
    sidecars: list[Amounts] = []
    start_up_peaks = []
    for container in spec.init_containers:
        if container.sidecar:
            sidecars.append(running(container))
        else:
            start_up_peaks.append(total([starting(container), total(sidecars)]))
    return max_amounts([total([*map(running, spec.containers), *sidecars]), *start_up_peaks])


def _pod_level(amounts: Amounts) -> dict[str, int]:
    return {name: amount for name, amount in amounts.items() if _is_pod_level(name)}
