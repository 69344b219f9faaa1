"""The record of a quota: Kubernetes' ResourceQuota, or a quota of KubeVirt's application-aware-quota (AAQ)."""

from collections.abc import Mapping

from ullage.model.record import Labels, Object, Record
from ullage.model.resources import Amounts
from ullage.model.selector import Requirement, Selector

QUOTA_SHORT_NAMES = {
    "ResourceQuota": "quota",
    "ApplicationAwareResourceQuota": "arq",
    "ApplicationAwareClusterResourceQuota": "acrq",
    "ApplicationAwareAppliedClusterResourceQuota": "aacrq",
}
"""The kinds of quota, each with its short name in kubectl."""


class NamespaceSelector(Record, frozen=True):
    """The labels and annotations that a namespace must have for a cluster-wide quota to cover it."""

    labels: Selector | None = None
    annotations: Labels = {}


class Quota(Object, frozen=True):
    """A ResourceQuota, or one of AAQ's three kinds of quota. Its amounts are by quota key, such as `requests.cpu`."""

    kind: str
    scopes: tuple[Requirement, ...]
    """The entries of both `scopes` and `scopeSelector`. A pod must match all of them to be charged."""
    namespaces: NamespaceSelector | None
    """The namespaces that a cluster-wide quota covers. None for other quotas."""
    hard: Amounts
    """The limits in the spec."""
    enforced: Amounts
    """The limits in the status. Admission reads these, and not the spec's."""
    used: Amounts
    """The usage in the status. A key that is missing has not been counted yet."""
    shares: Mapping[str, Amounts]
    """A cluster-wide quota's usage, by namespace."""
    managers: tuple[str, ...] = ()
    """The deployment tools, such as Helm, that would undo a change made by hand."""

    @property
    def identity(self) -> tuple[str, str]:
        """The kind and the key, which together are unique among all quotas."""
        return self.kind, self.key

    @property
    def is_aaq(self) -> bool:
        return self.kind != "ResourceQuota"

    @property
    def is_wide(self) -> bool:
        """Whether this is a cluster-wide quota, or the copy of one that AAQ puts in a namespace."""
        return "Cluster" in self.kind

    @property
    def short_kind(self) -> str:
        return QUOTA_SHORT_NAMES[self.kind]
