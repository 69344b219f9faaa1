"""What kube-scheduler reserves for a pod. Quota and kube-throttler each add a pod up differently."""

from collections.abc import Mapping

from ullage.model.pod import Container, PodSpec, Resize
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, PODS, Amounts, as_scheduled, largest, total


def scheduler_requests(spec: PodSpec, resizes: Mapping[str, Resize], *, infeasible: bool = False) -> Amounts:
    """`infeasible` says that the kubelet has refused the resize that the spec asks for."""

    def held(container: Container) -> Amounts:
        resize = resizes.get(container.name)
        if resize is None:
            return container.requests
        return largest([{} if infeasible else container.requests, resize.requests, resize.allocated])

    sidecars: list[Amounts] = []
    start_up_peaks = []
    for container in spec.init_containers:
        if container.sidecar:
            sidecars.append(held(container))
        else:
            start_up_peaks.append(total([container.requests, *sidecars]))
    requests = largest([total([*map(held, spec.containers), *sidecars]), *start_up_peaks])
    requests |= {name: amount for name, amount in spec.pod_requests.items() if _is_pod_level(name)}
    return as_scheduled(total([requests, spec.overhead])) | {PODS: UNIT}


def _is_pod_level(resource: str) -> bool:
    return resource in (CPU, MEMORY) or resource.startswith("hugepages-")
