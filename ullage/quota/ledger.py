"""Keeps what each pod of a namespace is charged against quotas, and updates it for only the pods that change."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from ullage import compat
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts, RunningTotal
from ullage.model.selector import Requirement
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.evaluator import AaqEvaluator
from ullage.quota.aaq.launcher import is_owned_by_vm
from ullage.quota.aaq.registry import Charge
from ullage.quota.aaq.setup import aaq_counted_keys
from ullage.quota.admission import without_gates
from ullage.quota.kinds import AAQ_CONFIG, KUBEVIRT, VMI, VMI_MIGRATION
from ullage.quota.scopes import is_counted_in_scopes
from ullage.quota.usage import charged_until, pod_keys, pod_usage


class PodCharges(Record, frozen=True):
    """What one pod is charged by each quota system, by quota key."""

    pod: Pod
    kubernetes: Amounts
    """The charge against a ResourceQuota."""
    aaq: Charge
    """The charge against an AAQ quota. It is empty while the pod has a scheduling gate."""
    once_ungated: Charge | None
    """What AAQ will charge when the pod's gates are removed. None if it has no gates."""

    def usage_for(self, quota: Quota) -> Amounts:
        """Return what the pod adds to each of the quota's keys."""
        return usage_for_quota(quota, self.kubernetes, self.aaq.amounts)


def usage_for_quota(quota: Quota, kubernetes_usage: Amounts, aaq_usage: Amounts) -> Amounts:
    """Return the usage of each of the quota's keys that is counted from pods.

    An AAQ quota takes the keys that AAQ counts itself from `aaq_usage`. All other keys come from `kubernetes_usage`.
    """
    keys = {*quota.hard, *quota.enforced}
    usage = {key: kubernetes_usage.get(key, 0) for key in pod_keys(keys)}
    if quota.is_aaq:
        usage |= {key: aaq_usage.get(key, 0) for key in aaq_counted_keys(keys)}
    return usage


class _ScopedTotal:
    """The sum of the charges of the pods that match some quota scopes, as either AAQ or Kubernetes counts them."""

    def __init__(self, scopes: Sequence[Requirement], *, aaq: bool) -> None:
        self._scopes = scopes
        self._aaq = aaq
        self.total = RunningTotal()

    def add(self, all_charges: Iterable[PodCharges], sign: int = 1) -> None:
        """Add the pods that match the scopes. With a `sign` of -1, remove them."""
        for charges in all_charges:
            if not self._scopes or is_counted_in_scopes(charges.pod, self._scopes):
                self.total.add(charges.aaq.amounts if self._aaq else charges.kubernetes, sign)


class NamespaceLedger:
    """The charges of all pods in one namespace, and their sums. Call `update` with each new snapshot."""

    def __init__(self, namespace: str) -> None:
        self.entries: Mapping[str, PodCharges] = {}
        """Each pod's charges, by name. An update replaces this mapping and never changes it, so readers may keep it."""
        self.errors: tuple[str, ...] = ()
        """The failures of AAQ calculators in the last update."""
        self.has_vms = False
        self._namespace = namespace
        self._inputs: Sequence[object] = ()
        self._valid_until: datetime | None = None
        """When the first terminating pod stops being charged, which changes the sums without any object changing."""
        self._totals: dict[tuple[bool, tuple[Requirement, ...]], _ScopedTotal] = {}

    def update(self, snapshot: Snapshot, evaluator: AaqEvaluator, *, custom_calculators: bool) -> int:
        """Bring the charges up to date, and return the number of pods whose charges were replaced.

        A custom calculator may look at any pod of the namespace, so with one, any change recomputes every pod.
        """
        now = evaluator.now
        pods_by_name = snapshot.pods.group(self._namespace)
        inputs = (
            pods_by_name,
            snapshot.index(VMI).group(self._namespace),
            snapshot.index(VMI_MIGRATION).group(self._namespace),
            snapshot.index(AAQ_CONFIG),
            snapshot.index(KUBEVIRT),
        )
        if self._is_current(inputs, now):
            return 0
        pods = list(pods_by_name.values())
        entries = self._charge_pods(pods, evaluator, custom_calculators)
        changed = self._update_totals(entries)
        self.entries = entries
        self.errors = tuple(dict.fromkeys(error for charges in entries.values() for error in charges.aaq.errors))
        self.has_vms = any(map(is_owned_by_vm, pods))
        self._inputs = inputs
        self._valid_until = min((end for end in map(charged_until, pods) if end and end >= now), default=None)
        return changed

    def total(self, scopes: tuple[Requirement, ...], *, aaq: bool) -> Amounts:
        """Return the sum of the charges of the pods that match the scopes. Quotas with equal scopes share one sum."""
        key = (aaq, scopes)
        if key not in self._totals:
            self._totals[key] = _ScopedTotal(scopes, aaq=aaq)
            self._totals[key].add(self.entries.values())
        return self._totals[key].total.amounts()

    def _is_current(self, inputs: Sequence[object], now: datetime) -> bool:
        if not self._inputs or self.errors:
            return False
        if self._valid_until is not None and now > self._valid_until:
            return False
        return all(map(operator.is_, inputs, self._inputs))

    def _charge_pods(
        self, pods: Sequence[Pod], evaluator: AaqEvaluator, custom_calculators: bool
    ) -> dict[str, PodCharges]:
        entries = {}
        charges_by_spec: dict[int, PodCharges] = {}
        for pod in pods:
            previous = self.entries.get(pod.name)
            if custom_calculators or pod.deleted or is_owned_by_vm(pod):
                # These charges depend on other objects or on the time, so they can't be reused.
                entries[pod.name] = _compute_charges(pod, pods, evaluator)
            elif previous and previous.pod is pod:
                entries[pod.name] = previous
            elif pod.finished or pod.resizes:
                entries[pod.name] = _compute_charges(pod, pods, evaluator)
            else:
                # These charges depend only on the spec, which is one object for all replicas.
                replica = charges_by_spec.get(id(pod.spec))
                if replica is None:
                    replica = _compute_charges(pod, pods, evaluator)
                    charges_by_spec[id(pod.spec)] = replica
                entries[pod.name] = PodCharges(pod, replica.kubernetes, replica.aaq, replica.once_ungated)
        return entries

    def _update_totals(self, entries: Mapping[str, PodCharges]) -> int:
        """Move the sums from the present entries to the new ones. Return the number of entries that are new."""
        removed = [charges for name, charges in self.entries.items() if entries.get(name) is not charges]
        added = [charges for name, charges in entries.items() if self.entries.get(name) is not charges]
        for scoped_total in self._totals.values():
            scoped_total.add(removed, -1)
            scoped_total.add(added)
        return len(added)


def _compute_charges(pod: Pod, namespace_pods: Sequence[Pod], evaluator: AaqEvaluator) -> PodCharges:
    once_ungated = evaluator.calculator_usage(without_gates(pod), namespace_pods) if pod.spec.gates else None
    return PodCharges(pod, pod_usage(pod, evaluator.now), evaluator.calculator_usage(pod, namespace_pods), once_ungated)


# Names from the first release.
Entry = PodCharges
compat.keep_old_attributes(PodCharges, under="usage_for")
