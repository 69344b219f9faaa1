"""What a ResourceQuota charges for a pod. The amounts are by quota key, such as `requests.cpu` or `limits.memory`."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.requests import pod_limits, pod_requests
from ullage.model.resources import CPU, MEMORY, PODS, Amounts, total

POD_COUNT_KEY = "count/pods"
"""This key counts every pod object. The key `pods` counts only those that have not finished."""
_COMPUTE_RESOURCES = (CPU, MEMORY, "ephemeral-storage")
_COMPUTE_KEYS = frozenset(prefix + name for prefix in ("", "requests.", "limits.") for name in _COMPUTE_RESOURCES)
_FIXED_POD_KEYS = _COMPUTE_KEYS | {POD_COUNT_KEY, PODS}
_MAX_GRACE_SECONDS = 10**9
"""About 30 years. A pod may have a much longer grace period, but the end of that would overflow a datetime."""


def pod_usage(pod: Pod, now: datetime) -> Amounts:
    """Return what a ResourceQuota charges for the pod."""
    charge_ends = charged_until(pod)
    if pod.finished or (charge_ends and now > charge_ends):
        return {POD_COUNT_KEY: UNIT}
    spec = pod.spec
    requests = pod_requests(spec, pod.resizes, infeasible=pod.resize_infeasible)
    limits = pod_limits(spec, pod.resizes, infeasible=pod.resize_infeasible)
    # Overhead is added to all requests, but only to those limits that the pod sets.
    limit_overhead = {resource: amount for resource, amount in spec.overhead.items() if limits.get(resource)}
    usage = usage_by_quota_key(total([requests, spec.overhead]), total([limits, limit_overhead]))
    return {POD_COUNT_KEY: UNIT, **usage}


def charged_until(pod: Pod) -> datetime | None:
    """Return when a terminating pod stops being charged even if it is stuck, or None if it is not terminating."""
    if pod.deleted is None or pod.deletion_grace_seconds is None:
        return None
    return pod.deleted + timedelta(seconds=min(pod.deletion_grace_seconds, _MAX_GRACE_SECONDS))


def usage_by_quota_key(requests: Amounts, limits: Amounts) -> dict[str, int]:
    """Return the charge for one running pod with these requests and limits, under every key that a quota may use."""
    usage = {PODS: UNIT}
    for resource, amount in requests.items():
        if resource in _COMPUTE_RESOURCES or resource.startswith("hugepages-"):
            usage[resource] = amount
            usage[f"requests.{resource}"] = amount
        elif _is_extended(resource):
            usage[f"requests.{resource}"] = amount
    for resource, amount in limits.items():
        if resource in _COMPUTE_RESOURCES:
            usage[f"limits.{resource}"] = amount
    return usage


def pod_keys(keys: Iterable[str]) -> list[str]:
    """Return those of a quota's keys that Kubernetes counts from pods, and not from other objects such as Services."""
    return [
        key
        for key in keys
        if key in _FIXED_POD_KEYS
        or key.removeprefix("requests.").startswith("hugepages-")
        or (key.startswith("requests.") and _is_extended(key))
    ]


def _is_extended(resource: str) -> bool:
    """Return whether a resource is an extended one, such as `nvidia.com/gpu`."""
    return "/" in resource and "kubernetes.io/" not in resource
