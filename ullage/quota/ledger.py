"""What each pod of a namespace is charged, kept current at the cost of what changes."""

import operator
from collections.abc import Mapping, Sequence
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
    pod: Pod
    kubernetes: Amounts
    aaq: Charge
    once_ungated: Charge | None

    def usage_for(self, quota: Quota) -> Amounts:
        return usage_for_quota(quota, self.kubernetes, self.aaq.amounts)


def usage_for_quota(quota: Quota, stock: Amounts, calculated: Amounts) -> Amounts:
    """Each of the quota's keys that is counted from pods, from the evaluator that counts it."""
    keys = {*quota.hard, *quota.enforced}
    counted = {key: stock.get(key, 0) for key in pod_keys(keys)}
    return counted | {key: calculated.get(key, 0) for key in aaq_counted_keys(keys)} if quota.is_aaq else counted


class NamespaceLedger:
    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self.entries: Mapping[str, PodCharges] = {}
        """Replaced and never changed, so that a reader may keep it."""
        self.errors: tuple[str, ...] = ()
        self.has_machines = False
        self._inputs: Sequence[object] = ()
        self._valid_until: datetime | None = None
        self._totals: dict[tuple[bool, tuple[Requirement, ...]], RunningTotal] = {}

    def update(self, snapshot: Snapshot, evaluator: AaqEvaluator, *, opaque: bool) -> int:
        """Gives the number of pods charged anew. An `opaque` calculator may depend on any pod of the namespace."""
        group, now = snapshot.pods.group(self._namespace), evaluator.now
        inputs = (
            group,
            *(snapshot.index(kind).group(self._namespace) for kind in (VMI, VMI_MIGRATION)),
            *(snapshot.index(kind) for kind in (AAQ_CONFIG, KUBEVIRT)),
        )
        expired = self._valid_until is not None and now > self._valid_until
        if self._inputs and all(map(operator.is_, inputs, self._inputs)) and not (expired or self.errors):
            return 0
        pods, entries, alike = list(group.values()), {}, dict[int, PodCharges]()
        for name, pod in group.items():
            old = self.entries.get(name)
            plain = not (opaque or pod.deleted or is_owned_by_vm(pod))
            if old and old.pod is pod and plain:
                entries[name] = old
            elif plain and not (pod.finished or pod.resizes):
                # Replicas share their spec, and then their charge.
                twin = alike.get(id(pod.spec)) or alike.setdefault(id(pod.spec), _entry(pod, pods, evaluator))
                entries[name] = PodCharges(pod, twin.kubernetes, twin.aaq, twin.once_ungated)
            else:
                entries[name] = _entry(pod, pods, evaluator)
        changed = self._move_totals(entries)
        self.entries, self._inputs = entries, inputs
        self.errors = tuple(dict.fromkeys(error for entry in entries.values() for error in entry.aaq.errors))
        self.has_machines = any(map(is_owned_by_vm, pods))
        self._valid_until = min((end for pod in pods if (end := charged_until(pod)) and end >= now), default=None)
        return changed

    def total(self, scopes: tuple[Requirement, ...], *, aaq: bool) -> Amounts:
        """Quotas with equal scopes share one sum."""
        if (aaq, scopes) not in self._totals:
            self._totals[aaq, scopes] = running = RunningTotal()
            for entry in self.entries.values():
                _post(running, entry, scopes, aaq, 1)
        return self._totals[aaq, scopes].amounts()

    def _move_totals(self, entries: Mapping[str, PodCharges]) -> int:
        gone = [entry for name, entry in self.entries.items() if entries.get(name) is not entry]
        come = [entry for name, entry in entries.items() if self.entries.get(name) is not entry]
        for (aaq, scopes), running in self._totals.items():
            for sign, moved in ((-1, gone), (1, come)):
                for entry in moved:
                    _post(running, entry, scopes, aaq, sign)
        return len(come)


def _entry(pod: Pod, pods: Sequence[Pod], evaluator: AaqEvaluator) -> PodCharges:
    once_ungated = evaluator.calculator_usage(without_gates(pod), pods) if pod.spec.gates else None
    return PodCharges(pod, pod_usage(pod, evaluator.now), evaluator.calculator_usage(pod, pods), once_ungated)


def _post(running: RunningTotal, entry: PodCharges, scopes: Sequence[Requirement], aaq: bool, sign: int) -> None:
    if not scopes or is_counted_in_scopes(entry.pod, scopes):
        running.add(entry.aaq.amounts if aaq else entry.kubernetes, sign)


# Names from the first release.
Entry = PodCharges
compat.keep_old_attributes(PodCharges, under="usage_for")
