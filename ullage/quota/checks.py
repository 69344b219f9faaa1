"""The checks that admission makes of a pod against quotas, in the API server's words. AAQ's gate makes them too."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ullage.model.limits import Shortfall
from ullage.model.pod import Pod
from ullage.model.quantity import format_quantity
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import CPU, MEMORY, Amounts, total
from ullage.model.wording import format_shortfall
from ullage.quota.scopes import ScopeError, in_scopes, is_counted_in_scopes
from ullage.quota.usage import pod_keys, usage_by_quota_key

_MUST_BE_SET = frozenset(f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in (CPU, MEMORY))


class AdmissionRefusal(Record, frozen=True):
    message: str
    quota: Quota | None = None
    shortfalls: tuple[Shortfall, ...] = ()

    @property
    def cause(self) -> str:
        """The message in short."""
        figures = ", ".join(dict.fromkeys(map(format_shortfall, self.shortfalls)))
        return f"quota {self.quota.name}: {figures}" if self.quota and figures else self.message


def quota_applies(quota: Quota, pod: Pod) -> bool:
    return bool(pod_keys(quota.enforced)) and in_scopes(pod, quota.scopes)


def check_quotas(
    quotas: Iterable[Quota], pod: Pod, usage: Amounts, *, constrained: bool = True
) -> AdmissionRefusal | None:
    """The first failure. With several, the server reports any one of them."""
    relevant = []
    for quota in quotas:
        try:
            if not quota_applies(quota, pod):
                continue
        except ScopeError as error:
            return AdmissionRefusal(f"error matching scopes of quota {quota.name}, err: {error}", quota)
        keys = sorted(pod_keys(quota.enforced) if constrained else quota.enforced)
        if constrained and (unset := _unset(pod, keys)):
            return AdmissionRefusal(f"failed quota: {quota.name}: must specify {unset}", quota)
        # A key that AAQ mirrors is not held against the pod: in files its usage is often merely left out.
        if any(key not in quota.used for key in keys if pod_keys([key]) or key.endswith("/vmi")):
            return AdmissionRefusal(f"status unknown for quota: {quota.name}, resources: {','.join(keys)}", quota)
        relevant.append(quota)
    return next(filter(None, (_exceeded(quota, usage) for quota in relevant)), None)


def charge_quotas(quotas: Iterable[Quota], pod: Pod, usage: Amounts) -> list[Quota]:
    """The quotas once the pod is admitted."""
    return [
        replace(quota, used=total([quota.used, {key: usage[key] for key in quota.enforced if key in usage}]))
        if is_counted_in_scopes(pod, quota.scopes)
        else quota
        for quota in quotas
    ]


def _unset(pod: Pod, keys: Sequence[str]) -> str:
    spec = pod.spec
    if spec.pod_requests or spec.pod_limits:
        return ""
    containers = sorted(
        (c.name, usage_by_quota_key(c.requests, c.limits).keys()) for c in spec.containers + spec.init_containers
    )
    lacking = {key: [name for name, has in containers if key not in has] for key in keys if key in _MUST_BE_SET}
    return "; ".join(f"{key} for: {','.join(names)}" for key, names in lacking.items() if names)


def _exceeded(quota: Quota, usage: Amounts) -> AdmissionRefusal | None:
    asked = sorted(key for key in quota.enforced if usage.get(key))
    sums = (Shortfall(key, usage[key], quota.used.get(key, 0), quota.enforced[key]) for key in asked)
    shortfalls = tuple(entry for entry in sums if entry.short > 0)
    if not shortfalls:
        return None
    requested, used, limited = (
        ",".join(f"{entry.resource}={format_quantity(getattr(entry, part))}" for entry in shortfalls)
        for part in ("wanted", "used", "limit")
    )
    message = f"exceeded quota: {quota.name}, requested: {requested}, used: {used}, limited: {limited}"
    return AdmissionRefusal(message, quota, shortfalls)


# Names from the first release.
Refusal = AdmissionRefusal
