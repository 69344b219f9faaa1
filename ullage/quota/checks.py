"""Checks a pod against quotas, as the API server's ResourceQuota admission does. AAQ's gate uses the same checks.

The messages are the API server's, word for word.
"""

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

_KEYS_THAT_MUST_BE_SET = frozenset(prefix + name for prefix in ("", "requests.", "limits.") for name in (CPU, MEMORY))
"""If a ResourceQuota limits one of these keys, every container must set that request or limit."""


class AdmissionRefusal(Record, frozen=True):
    """Why a pod is rejected, or why it stays behind a scheduling gate."""

    message: str
    quota: Quota | None = None
    """The quota that stops the pod. None if something else does."""
    shortfalls: tuple[Shortfall, ...] = ()
    """The quota's keys that the pod would exceed."""
    claim: str = ""
    """The name of the pod's new claim, if that is what is refused."""
    unset_keys: tuple[str, ...] = ()
    """The quota's keys that every container must set, and some container does not."""

    @property
    def cause(self) -> str:
        """A short form of the message, such as `quota compute: cpu 0.5 short`."""
        subject = f"claim {self.claim} is refused: " if self.claim else ""
        if not (self.quota and self.shortfalls):
            return subject + self.message
        # The keys `cpu` and `requests.cpu` give the same text, which is shown once.
        texts = dict.fromkeys(map(format_shortfall, self.shortfalls))
        return f"{subject}quota {self.quota.name}: {', '.join(texts)}"


def quota_applies(quota: Quota, pod: Pod) -> bool:
    """Return whether the quota limits anything about pods, and the pod is in its scopes. May raise ScopeError."""
    return bool(pod_keys(quota.enforced)) and in_scopes(pod, quota.scopes)


def check_quotas(
    quotas: Iterable[Quota], pod: Pod, usage: Amounts, *, at_aaq_gate: bool = False
) -> AdmissionRefusal | None:
    """Return the first reason why the quotas refuse a pod that would be charged `usage`, or None if it fits.

    If several quotas refuse the pod, the API server reports any one of them. Unlike the API server, AAQ's gate does
    not require containers to set their requests and limits.
    """
    applicable = []
    for quota in quotas:
        try:
            if not quota_applies(quota, pod):
                continue
        except ScopeError as error:
            return AdmissionRefusal(f"error matching scopes of quota {quota.name}, err: {error}", quota)
        keys = sorted(quota.enforced if at_aaq_gate else pod_keys(quota.enforced))
        unset = {} if at_aaq_gate else _containers_by_unset_key(pod, keys)
        if unset:
            text = "; ".join(f"{key} for: {','.join(containers)}" for key, containers in unset.items())
            return AdmissionRefusal(f"failed quota: {quota.name}: must specify {text}", quota, unset_keys=tuple(unset))
        if _lacks_usage(quota, keys):
            return AdmissionRefusal(f"status unknown for quota: {quota.name}, resources: {','.join(keys)}", quota)
        applicable.append(quota)
    for quota in applicable:
        if refusal := check_limits(quota, usage):
            return refusal
    return None


def charge_quotas(quotas: Iterable[Quota], pod: Pod, usage: Amounts) -> list[Quota]:
    """Return the quotas as they are after the pod has been admitted and charged `usage`."""
    return [with_charge(quota, usage) if is_counted_in_scopes(pod, quota.scopes) else quota for quota in quotas]


def with_charge(quota: Quota, usage: Amounts) -> Quota:
    """Return the quota with `usage` added to the keys that it limits."""
    charge = {key: usage[key] for key in quota.enforced if key in usage}
    return replace(quota, used=total([quota.used, charge]))


def _containers_by_unset_key(pod: Pod, keys: Sequence[str]) -> dict[str, list[str]]:
    """Return the names of the containers that lack each request or limit that they must set."""
    spec = pod.spec
    if spec.pod_requests or spec.pod_limits:
        return {}
    containers = [
        (container.name, usage_by_quota_key(container.requests, container.limits))
        for container in spec.containers + spec.init_containers
    ]
    unset = {}
    for key in keys:
        if key in _KEYS_THAT_MUST_BE_SET:
            names = sorted(name for name, keys_set in containers if key not in keys_set)
            if names:
                unset[key] = names
    return unset


def _lacks_usage(quota: Quota, keys: Sequence[str]) -> bool:
    """Return whether the quota's status has no usage yet for one of the keys that pods are charged under.

    An AAQ quota's other keys, such as `secrets`, are ignored. In hand-written files their usage is often left out.
    """
    return any(pod_keys([key]) or key.endswith("/vmi") for key in keys if key not in quota.used)


def check_limits(quota: Quota, usage: Amounts) -> AdmissionRefusal | None:
    """Return the refusal if adding `usage` would exceed one of the quota's limits."""
    shortfalls = []
    for key in sorted(quota.enforced):
        if usage.get(key):
            shortfall = Shortfall(key, usage[key], quota.used.get(key, 0), quota.enforced[key])
            if shortfall.short > 0:
                shortfalls.append(shortfall)
    if not shortfalls:
        return None
    requested = _format_list({shortfall.resource: shortfall.wanted for shortfall in shortfalls})
    used = _format_list({shortfall.resource: shortfall.used for shortfall in shortfalls})
    limited = _format_list({shortfall.resource: shortfall.limit for shortfall in shortfalls})
    message = f"exceeded quota: {quota.name}, requested: {requested}, used: {used}, limited: {limited}"
    return AdmissionRefusal(message, quota, tuple(shortfalls))


def _format_list(amounts: Amounts) -> str:
    return ",".join(f"{key}={format_quantity(amount)}" for key, amount in amounts.items())


# Names from the first release.
Refusal = AdmissionRefusal
