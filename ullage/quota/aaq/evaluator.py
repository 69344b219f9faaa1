"""AAQ's quota evaluator for pods. It is Kubernetes' own, except that calculators decide what a pod is charged."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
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

_NO_CHARGE = Charge({}, calculators=())


@dataclass(frozen=True)
class AaqEvaluator:
    """Decides what AAQ charges for a pod, and which quotas apply to it.

    The methods correspond to those of the `Evaluator` interface in Kubernetes' quota package, which AAQ implements.
    """

    list_pods: Callable[[str], Collection[Pod]]
    """Returns the pods of a namespace."""
    registry: Registry
    now: datetime

    group_resource = ("", "pods")

    def handles(self, operation: str, subresource: str = "", old: Pod | None = None, new: Pod | None = None) -> bool:
        """Return whether an API request can change what a pod is charged, so that quotas must be checked."""
        if operation == "UPDATE" and not subresource and old and new:
            # Setting or removing a deadline moves the pod between the scopes Terminating and NotTerminating.
            return (old.spec.active_deadline_seconds is None) != (new.spec.active_deadline_seconds is None)
        return (operation, subresource) in (("CREATE", ""), ("UPDATE", "resize"))

    def constraints(self, required: Iterable[str], pod: Pod) -> list[str]:
        """Return the keys that the pod must set and does not. Unlike a ResourceQuota, AAQ requires none."""
        return []

    def matching_resources(self, keys: Iterable[str]) -> list[str]:
        """Return the keys that this evaluator counts. That is all of them, because a calculator may charge any key."""
        return list(keys)

    def matches(self, quota: Quota, pod: Pod) -> bool:
        """Return whether the pod is checked against the quota."""
        return quota_applies(quota, pod)

    def matching_scopes(self, pod: Pod, scopes: Iterable[Requirement]) -> list[Requirement]:
        """Return the scopes that the pod matches."""
        return [scope for scope in scopes if in_scope(pod, scope)]

    def uncovered_quota_scopes(
        self, limited: Iterable[Requirement], matched: Iterable[Requirement]
    ) -> list[Requirement]:
        """Return those of the `limited` scopes whose name is not among the `matched` ones."""
        matched_names = {scope.key for scope in matched}
        return [scope for scope in limited if scope.key not in matched_names]

    def calculator_usage(self, pod: Pod, pods: Collection[Pod]) -> Charge:
        """Return what AAQ charges for a pod. `pods` are all the pods of its namespace.

        A gated pod pays nothing. A pod that no calculator handles pays what a ResourceQuota would charge.
        """
        if pod.spec.gates:
            return _NO_CHARGE
        charge = self.registry.usage(pod, pods)
        if charge.calculators:
            return charge
        return Charge(pod_usage(pod, self.now), errors=charge.errors)

    def usage(self, item: object) -> Charge:
        """Return what AAQ charges for a pod. Raise TypeError for any other object."""
        if not isinstance(item, Pod):
            raise TypeError(f"expected a Pod, got {type(item).__name__}")
        return self.calculator_usage(item, self.list_pods(item.namespace))

    def usage_stats(self, namespace: str, keys: Iterable[str], scopes: Sequence[Requirement] = ()) -> Amounts:
        """Return the total charge of the namespace's pods that match the scopes.

        The result has all of `keys`, and also any other key that is charged. As in AAQ, an invalid scope ends the sum
        without an error.
        """
        pods = self.list_pods(namespace)
        charges = []
        with suppress(ScopeError):
            for pod in pods:
                if in_scopes(pod, scopes):
                    charges.append(self.calculator_usage(pod, pods).amounts)
        return total([dict.fromkeys(keys, 0), *charges])
