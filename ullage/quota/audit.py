"""Quotas, evaluated: the recount, who is charged what, and whom the gate holds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from ullage.model.assumptions import Assumptions, Calculator
from ullage.model.incomplete import why_pods_incomplete
from ullage.model.limits import Recount
from ullage.model.quota import Quota
from ullage.model.resources import Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.wording import pluralize
from ullage.quota.aaq.setup import AAQ_GATE, aaq_config, aaq_evaluator, covered_namespaces
from ullage.quota.admission import AdmissionResult, NamespaceAdmission
from ullage.quota.kinds import AAQ_CONFIG, VMI, VMI_MIGRATION
from ullage.quota.ledger import NamespaceLedger, PodCharges, usage_for_quota
from ullage.quota.scopes import is_counted_in_scopes
from ullage.sources.kinds import POD


@dataclass(frozen=True)
class QuotaAudit:
    snapshot: Snapshot
    now: datetime
    recounts: Mapping[tuple[str, str], Recount]
    """By `Quota.identity`."""
    shares: Mapping[tuple[str, str], Mapping[str, Amounts]]
    """The same, by namespace."""
    entries: Mapping[str, Mapping[str, PodCharges]]
    """By namespace and pod name."""

    def recount(self, quota: Quota) -> Recount:
        return self.recounts.get(quota.identity, Recount(None, ("not counted yet",)))

    def charged(self, quota: Quota) -> list[PodCharges]:
        return [entry for entry in self._within(quota) if is_counted_in_scopes(entry.pod, quota.scopes)]

    def gated(self, quota: Quota) -> list[AdmissionResult]:
        """What AAQ would do now with each gated pod that the quota covers, judged alone."""
        return [
            NamespaceAdmission(self.snapshot, entry.pod.namespace, self.now).try_ungate(entry.pod, entry.once_ungated)
            for entry in (self._within(quota) if quota.is_aaq else ())
            if AAQ_GATE in entry.pod.spec.gates and not entry.pod.deleted
        ]

    def with_status(self, quota: Quota) -> Quota:
        """As its controller would leave it. Keys that aren't counted from pods stay unknown."""
        used = self.recount(quota).used
        shares = {} if quota.namespace else self.shares.get(quota.identity, {})
        return quota if used is None else replace(quota, enforced=quota.hard, used=used, shares=shares)

    def _within(self, quota: Quota) -> Iterator[PodCharges]:
        return (entry for name in self.shares.get(quota.identity, ()) for entry in self.entries[name].values())


class QuotaCounter:
    """Call it with each new snapshot: a pod's change moves the sums of its own namespace that it is in scope of."""

    def __init__(self, calculators: Sequence[Calculator] = (), sidecars: int = 0) -> None:
        """`sidecars` says how many of the calculators stand for sidecars of the cluster's AAQ."""
        self._calculators, self._sidecars = calculators, sidecars
        self._ledgers: dict[str, NamespaceLedger] = {}
        self.pods_charged = 0
        """In the last call."""

    def __call__(self, snapshot: Snapshot, now: datetime, also: Collection[str] = ()) -> QuotaAudit:
        """`also` names namespaces whose pods are to be charged even if no quota covers them."""
        covered = {quota.identity: _namespaces(snapshot, quota) for quota in snapshot.quotas}
        needed = {*also, *(name for names in covered.values() for name in names)}
        self._ledgers = {name: self._ledgers.get(name) or NamespaceLedger(name) for name in needed}
        evaluator, opaque = aaq_evaluator(snapshot, now, self._calculators), bool(self._calculators)
        self.pods_charged = sum(ledger.update(snapshot, evaluator, opaque=opaque) for ledger in self._ledgers.values())
        recounts, shares, of_pods = {}, {}, why_pods_incomplete(snapshot)
        for quota in snapshot.quotas:
            names = covered[quota.identity]
            shares[quota.identity] = {name: self._share(quota, name) for name in names}
            if blind := _blindness(snapshot, quota):
                recounts[quota.identity] = Recount(None, (blind,))
            else:
                used = total([usage_for_quota(quota, {}, {}), *shares[quota.identity].values()])
                doubts = (*of_pods, *(self._doubts(snapshot, names) if quota.is_aaq else ()))
                recounts[quota.identity] = Recount(used, doubts)
        return QuotaAudit(snapshot, now, recounts, shares, {name: one.entries for name, one in self._ledgers.items()})

    def _share(self, quota: Quota, namespace: str) -> Amounts:
        ledger = self._ledgers[namespace]
        calculated = ledger.total(quota.scopes, aaq=True) if quota.is_aaq else {}
        return usage_for_quota(quota, ledger.total(quota.scopes, aaq=False), calculated)

    def _doubts(self, snapshot: Snapshot, namespaces: Sequence[str]) -> Iterator[str]:
        yield from why_aaq_incomplete(snapshot, self._sidecars)
        for name in namespaces:
            ledger = self._ledgers[name]
            yield from ledger.errors
            if ledger.has_machines and not all(
                snapshot.sync_status(kind).covers(name) for kind in (VMI, VMI_MIGRATION)
            ):
                yield f"the virtual machines of {name} can't be read"


def quota_counter(assumptions: Assumptions) -> QuotaCounter:
    """Return a counter that uses the calculators that the user gave."""
    return QuotaCounter(assumptions.calculators, assumptions.sidecars)


def why_aaq_incomplete(snapshot: Snapshot, sidecars: int) -> Iterator[str]:
    """Why AAQ's charges may differ from ours, in any namespace."""
    if not snapshot.sync_status(AAQ_CONFIG).covers(""):
        yield "AAQ's settings can't be read, so its defaults are assumed"
    if (out_of_reach := aaq_config(snapshot).sidecars - sidecars) > 0:
        yield f"AAQ has {pluralize(out_of_reach, 'sidecar calculator')} out of reach; see --aaq-sockets"


def _namespaces(snapshot: Snapshot, quota: Quota) -> list[str]:
    return covered_namespaces(snapshot, quota) if quota.namespaces else [quota.namespace]


def _blindness(snapshot: Snapshot, quota: Quota) -> str:
    if not snapshot.sync_status(POD).covers("" if quota.namespaces else quota.namespace):
        return "not all of its pods can be read"
    if quota.namespaces and not (snapshot.namespaces or quota.shares):
        return "the namespaces' labels are not known"
    return ""
