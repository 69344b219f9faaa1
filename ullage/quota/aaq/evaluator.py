"""AAQ's pod evaluator: the stock one, with the calculators' answer in place of the usage."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.resources import Amounts, total
from ullage.model.selector import Requirement
from ullage.quota.aaq.registry import Charge, Registry
from ullage.quota.checks import quota_applies
from ullage.quota.scopes import ScopeError, in_scope, in_scopes
from ullage.quota.usage import pod_usage

_GATED = Charge({}, ())


@dataclass(frozen=True)
class AaqEvaluator:
    list_pods: Callable[[str], Collection[Pod]]
    """Gives a namespace's pods."""
    registry: Registry
    now: datetime

    group_resource = ("", "pods")

    def handles(self, operation: str, subresource: str = "", old: Pod | None = None, new: Pod | None = None) -> bool:
        if operation == "UPDATE" and not subresource and old and new:
            return (old.spec.active_deadline_seconds is None) != (new.spec.active_deadline_seconds is None)
        return (operation, subresource) in (("CREATE", ""), ("UPDATE", "resize"))

    def constraints(self, required: Iterable[str], pod: Pod) -> list[str]:
        """The keys that the pod must set and doesn't: never any, unlike under a ResourceQuota."""
        return []

    def matching_resources(self, keys: Iterable[str]) -> list[str]:
        return list(keys)

    def matches(self, quota: Quota, pod: Pod) -> bool:
        return quota_applies(quota, pod)

    def matching_scopes(self, pod: Pod, scopes: Iterable[Requirement]) -> list[Requirement]:
        return [scope for scope in scopes if in_scope(pod, scope)]

    def uncovered_quota_scopes(
        self, limited: Iterable[Requirement], matched: Iterable[Requirement]
    ) -> list[Requirement]:
        names = {scope.key for scope in matched}
        return [scope for scope in limited if scope.key not in names]

    def calculator_usage(self, pod: Pod, pods: Collection[Pod]) -> Charge:
        if pod.spec.gates:
            return _GATED
        charge = self.registry.usage(pod, pods)
        return charge if charge.calculators else Charge(pod_usage(pod, self.now), errors=charge.errors)

    def usage(self, item: object) -> Charge:
        if not isinstance(item, Pod):
            raise TypeError(f"expected a Pod, got {type(item).__name__}")
        return self.calculator_usage(item, self.list_pods(item.namespace))

    def usage_stats(self, namespace: str, keys: Iterable[str], scopes: Sequence[Requirement] = ()) -> Amounts:
        """Not masked to `keys`. A malformed scope silently ends the sum, as it does upstream."""
        pods, charges = self.list_pods(namespace), []
        try:
            for pod in pods:
                if in_scopes(pod, scopes):
                    charges.append(self.calculator_usage(pod, pods).amounts)
        except ScopeError:
            pass
        return total([dict.fromkeys(keys, 0), *charges])
