"""A pod's total requests and limits, added up from its containers in the way that Kubernetes does it.

In these functions, `resizes` are the pod's containers that are being resized in place, and `infeasible` says that the
kubelet has refused the resize. kube-throttler adds containers up differently: see `ullage.throttle.selection`.
"""

from collections.abc import Callable, Mapping

from ullage.model.pod import Container, ContainerResize, PodSpec
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, PODS, Amounts, max_amounts, round_like_scheduler, total

NO_RESIZES: Mapping[str, ContainerResize] = {}


def scheduler_requests(
    spec: PodSpec, resizes: Mapping[str, ContainerResize] = NO_RESIZES, *, infeasible: bool = False
) -> Amounts:
    """Return what the scheduler reserves for a pod: its requests, its overhead and one of the node's `pods`."""
    requests = pod_requests(spec, resizes, infeasible=infeasible)
    return round_like_scheduler(total([requests, spec.overhead])) | {PODS: UNIT}


def pod_requests(
    spec: PodSpec, resizes: Mapping[str, ContainerResize] = NO_RESIZES, *, infeasible: bool = False
) -> Amounts:
    """Return a pod's requests, without its overhead. A pod-level request replaces the containers' total."""

    def running_requests(container: Container) -> Amounts:
        if resize := resizes.get(container.name):
            desired = {} if infeasible else container.requests
            return max_amounts([desired, resize.requests, resize.allocated])
        return container.requests

    containers = _lifetime_peak(spec, running_requests, lambda container: container.requests)
    return containers | _supported_at_pod_level(spec.pod_requests)


def pod_limits(
    spec: PodSpec, resizes: Mapping[str, ContainerResize] = NO_RESIZES, *, infeasible: bool = False
) -> Amounts:
    """Return a pod's limits, without its overhead. A pod-level limit replaces the containers' total."""

    def running_limits(container: Container) -> Amounts:
        if resize := resizes.get(container.name):
            desired = {} if infeasible else container.limits
            return max_amounts([desired, resize.limits])
        return container.limits

    containers = _lifetime_peak(spec, running_limits, lambda container: container.limits)
    return containers | _supported_at_pod_level(spec.pod_limits)


def qos_class(spec: PodSpec) -> str:
    """Return the pod's quality of service class: BestEffort, Burstable or Guaranteed."""
    if spec.pod_requests or spec.pod_limits:
        resources = [(spec.pod_requests, spec.pod_limits)]
    else:
        resources = [(container.requests, container.limits) for container in spec.containers + spec.init_containers]
    pairs = [(requests.get(name, 0), limits.get(name, 0)) for requests, limits in resources for name in (CPU, MEMORY)]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    if all(request == limit and limit > 0 for request, limit in pairs):
        return "Guaranteed"
    return "Burstable"


def _lifetime_peak(
    spec: PodSpec, running_amounts: Callable[[Container], Amounts], init_amounts: Callable[[Container], Amounts]
) -> dict[str, int]:
    """Return the most of each resource that a pod's containers need at any one time.

    Each init container runs alone, beside the sidecars that started before it. Then all sidecars and main containers
    run together.
    """
    sidecars: list[Amounts] = []
    init_phases = []
    for container in spec.init_containers:
        if container.sidecar:
            sidecars.append(running_amounts(container))
        else:
            init_phases.append(total([init_amounts(container), total(sidecars)]))
    main_phase = total([*map(running_amounts, spec.containers), *sidecars])
    return max_amounts([main_phase, *init_phases])


def _supported_at_pod_level(amounts: Amounts) -> dict[str, int]:
    return {name: amount for name, amount in amounts.items() if name in (CPU, MEMORY) or name.startswith("hugepages-")}
