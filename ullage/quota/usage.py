"""What Kubernetes quota charges for a pod."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.requests import pod_limits, pod_requests
from ullage.model.resources import CPU, MEMORY, PODS, Amounts, total

POD_COUNT_KEY = "count/pods"
_COMPUTE = (CPU, MEMORY, "ephemeral-storage")
_POD_KEYS = frozenset(
    {POD_COUNT_KEY, PODS, *(f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in _COMPUTE)}
)


def pod_usage(pod: Pod, now: datetime) -> Amounts:
    expiry = charged_until(pod)
    if pod.finished or (expiry and now > expiry):
        return {POD_COUNT_KEY: UNIT}
    spec = pod.spec
    requests = total([pod_requests(spec, pod.resizes, infeasible=pod.resize_infeasible), spec.overhead])
    limits = pod_limits(spec, pod.resizes, infeasible=pod.resize_infeasible)
    limits = total([limits, {name: amount for name, amount in spec.overhead.items() if limits.get(name)}])
    return {POD_COUNT_KEY: UNIT, **usage_by_quota_key(requests, limits)}


def charged_until(pod: Pod) -> datetime | None:
    """A pod stuck terminating stops being charged."""
    if pod.deleted is None or pod.deletion_grace_seconds is None:
        return None
    return pod.deleted + timedelta(seconds=min(pod.deletion_grace_seconds, 10**9))


def usage_by_quota_key(requests: Amounts, limits: Amounts) -> dict[str, int]:
    keys = {PODS: UNIT}
    for name, amount in requests.items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            keys[name] = keys[f"requests.{name}"] = amount
        elif _is_extended(name):
            keys[f"requests.{name}"] = amount
    return keys | {f"limits.{name}": amount for name, amount in limits.items() if name in _COMPUTE}


def pod_keys(keys: Iterable[str]) -> list[str]:
    """Those of a quota's keys that the stock evaluator counts from pods."""
    return [
        key
        for key in keys
        if key in _POD_KEYS
        or key.removeprefix("requests.").startswith("hugepages-")
        or (key.startswith("requests.") and _is_extended(key))
    ]


def _is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
