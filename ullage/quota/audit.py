"""Recounts the usage of quotas from the pods, and tells which pods each quota charges or holds behind AAQ's gate."""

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
    """The result of counting all quotas of one snapshot. `QuotaCounter` makes it."""

    snapshot: Snapshot
    now: datetime
    recounts: Mapping[tuple[str, str], Recount]
    """Each quota's usage, by `Quota.identity`."""
    shares: Mapping[tuple[str, str], Mapping[str, Amounts]]
    """Each quota's usage in each namespace that it covers, by `Quota.identity` and namespace."""
    entries: Mapping[str, Mapping[str, PodCharges]]
    """What each pod is charged, by namespace and pod name."""

    def recount(self, quota: Quota) -> Recount:
        """Return the quota's usage as counted from the pods."""
        return self.recounts.get(quota.identity, Recount(None, ("not counted yet",)))

    def charged(self, quota: Quota) -> list[PodCharges]:
        """Return the charges of the pods that are in the quota's namespaces and scopes."""
        return [charges for charges in self._in_namespaces_of(quota) if is_counted_in_scopes(charges.pod, quota.scopes)]

    def gated(self, quota: Quota) -> list[AdmissionResult]:
        """Return what AAQ would do now with each gated pod in the quota's namespaces, if that pod were the only one."""
        if not quota.is_aaq:
            return []
        results = []
        for charges in self._in_namespaces_of(quota):
            pod = charges.pod
            if AAQ_GATE in pod.spec.gates and not pod.deleted:
                admission = NamespaceAdmission(self.snapshot, pod.namespace, self.now)
                results.append(admission.try_ungate(pod, charges.once_ungated))
        return results

    def with_status(self, quota: Quota) -> Quota:
        """Return the quota with the status that its controller would write. Only the pods' usage is filled in."""
        used = self.recount(quota).used
        if used is None:
            return quota
        shares = {} if quota.namespace else self.shares.get(quota.identity, {})
        return replace(quota, enforced=quota.hard, used=used, shares=shares)

    def _in_namespaces_of(self, quota: Quota) -> Iterator[PodCharges]:
        for namespace in self.shares.get(quota.identity, ()):
            yield from self.entries[namespace].values()


class QuotaCounter:
    """Counts the usage of all quotas from the pods. Call it with each new snapshot to get a `QuotaAudit`.

    It remembers what each pod is charged, so a later call works only on the namespaces in which something changed.
    """

    def __init__(self, calculators: Sequence[Calculator] = (), sidecars: int = 0) -> None:
        """`sidecars` says how many of the `calculators` stand for sidecars of the cluster's AAQ."""
        self._calculators = calculators
        self._sidecars = sidecars
        self._ledgers: dict[str, NamespaceLedger] = {}
        self.pods_charged = 0
        """The number of pods whose charges the last call had to compute."""

    def __call__(self, snapshot: Snapshot, now: datetime, also: Collection[str] = ()) -> QuotaAudit:
        """Count the quotas. The pods of the namespaces in `also` are charged even if no quota covers them."""
        namespaces_by_quota = {quota.identity: _namespaces_of(snapshot, quota) for quota in snapshot.quotas}
        self._update_ledgers(snapshot, now, set(also).union(*namespaces_by_quota.values()))
        pods_incomplete_because = why_pods_incomplete(snapshot)
        recounts = {}
        shares = {}
        for quota in snapshot.quotas:
            namespaces = namespaces_by_quota[quota.identity]
            usage_by_namespace = {namespace: self._usage_in(namespace, quota) for namespace in namespaces}
            shares[quota.identity] = usage_by_namespace
            if reason := _why_uncountable(snapshot, quota):
                recounts[quota.identity] = Recount(None, (reason,))
                continue
            zeros = usage_for_quota(quota, {}, {})
            incomplete_because = pods_incomplete_because
            if quota.is_aaq:
                incomplete_because += tuple(self._why_aaq_count_incomplete(snapshot, namespaces))
            recounts[quota.identity] = Recount(total([zeros, *usage_by_namespace.values()]), incomplete_because)
        entries = {namespace: ledger.entries for namespace, ledger in self._ledgers.items()}
        return QuotaAudit(snapshot, now, recounts, shares, entries)

    def _update_ledgers(self, snapshot: Snapshot, now: datetime, namespaces: set[str]) -> None:
        self._ledgers = {name: self._ledgers.get(name) or NamespaceLedger(name) for name in namespaces}
        evaluator = aaq_evaluator(snapshot, now, self._calculators)
        self.pods_charged = sum(
            ledger.update(snapshot, evaluator, custom_calculators=bool(self._calculators))
            for ledger in self._ledgers.values()
        )

    def _usage_in(self, namespace: str, quota: Quota) -> Amounts:
        ledger = self._ledgers[namespace]
        aaq_usage = ledger.total(quota.scopes, aaq=True) if quota.is_aaq else {}
        return usage_for_quota(quota, ledger.total(quota.scopes, aaq=False), aaq_usage)

    def _why_aaq_count_incomplete(self, snapshot: Snapshot, namespaces: Sequence[str]) -> Iterator[str]:
        yield from why_aaq_incomplete(snapshot, self._sidecars)
        for namespace in namespaces:
            ledger = self._ledgers[namespace]
            yield from ledger.errors
            if ledger.has_vms and not _can_read_vms(snapshot, namespace):
                yield f"the virtual machines of namespace {namespace} can't be read"


def quota_counter(assumptions: Assumptions) -> QuotaCounter:
    """Return a counter that uses the calculators that the user gave."""
    return QuotaCounter(assumptions.calculators, assumptions.sidecars)


def why_aaq_incomplete(snapshot: Snapshot, sidecars: int) -> Iterator[str]:
    """Yield the reasons why AAQ may charge any pod differently than Ullage does.

    `sidecars` is the number of AAQ's sidecar calculators that Ullage can call.
    """
    if not snapshot.sync_status(AAQ_CONFIG).covers(""):
        yield "AAQ's settings can't be read, so its defaults are assumed"
    unreachable = aaq_config(snapshot).sidecars - sidecars
    if unreachable > 0:
        yield f"AAQ has {pluralize(unreachable, 'sidecar calculator')} that Ullage can't reach; see --aaq-sockets"


def _namespaces_of(snapshot: Snapshot, quota: Quota) -> list[str]:
    return covered_namespaces(snapshot, quota) if quota.namespaces else [quota.namespace]


def _can_read_vms(snapshot: Snapshot, namespace: str) -> bool:
    return all(snapshot.sync_status(kind).covers(namespace) for kind in (VMI, VMI_MIGRATION))


def _why_uncountable(snapshot: Snapshot, quota: Quota) -> str:
    """Return why the quota can't be counted at all, or the empty string if it can."""
    if not snapshot.sync_status(POD).covers("" if quota.namespaces else quota.namespace):
        return "not all of its pods can be read"
    if quota.namespaces and not (snapshot.namespaces or quota.shares):
        return "the namespaces' labels are not known"
    return ""
