"""Admission to all the namespaces of a cluster, which AAQ's cluster-wide quotas tie together."""

from datetime import datetime

from ullage.model.assumptions import Assumptions
from ullage.model.quota import Quota
from ullage.model.resources import Amounts
from ullage.model.snapshot import Snapshot
from ullage.quota.admission import NamespaceAdmission


class ClusterAdmission:
    """Keeps one `NamespaceAdmission` for each namespace, and carries the usage of cluster-wide quotas between them."""

    def __init__(self, snapshot: Snapshot, now: datetime, assumptions: Assumptions) -> None:
        self.snapshot = snapshot
        """A namespace's quotas are read from here when it is first used."""
        self.assumptions = assumptions
        self._now = now
        self._by_namespace: dict[str, NamespaceAdmission] = {}
        self._last_used: NamespaceAdmission | None = None
        self._cluster_quota_usage: dict[str, Amounts] = {}

    def to(self, namespace: str) -> NamespaceAdmission:
        """Return the admission to a namespace, up to date with what other namespaces have been charged."""
        admission = self._by_namespace.get(namespace)
        if admission is None:
            admission = NamespaceAdmission(self.snapshot, namespace, self._now, self.assumptions.calculators)
            self._by_namespace[namespace] = admission
        if self._last_used and self._last_used is not admission:
            self._cluster_quota_usage |= {quota.name: quota.used for quota in self._last_used.quotas if quota.is_wide}
            admission.sync_cluster_quotas(self._cluster_quota_usage)
        self._last_used = admission
        return admission

    def created_claims(self) -> list[tuple[str, str]]:
        """Return the namespace and name of each planned claim that has been created."""
        by_namespace = self._by_namespace.items()
        return [(namespace, name) for namespace, admission in by_namespace for name in admission.created_claims]

    def touched_quotas(self) -> list[Quota]:
        """Return the quotas of the namespaces that have been used, with their usage as it is now."""
        return [quota for namespace in list(self._by_namespace) for quota in self.to(namespace).quotas]
