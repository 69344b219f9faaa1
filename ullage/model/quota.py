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


class NamespaceSelector(Record, frozen=True):
    labels: Selector | None = None
    annotations: Labels = {}


class Quota(Object, frozen=True):
    """A ResourceQuota, or one of application-aware-quota's three kinds."""

    kind: str
    scopes: tuple[Requirement, ...]
    namespaces: NamespaceSelector | None
    """What a cluster-wide quota covers."""
    hard: Amounts
    """As the spec asks."""
    enforced: Amounts
    """The hard limits in the status, which are what admission reads."""
    used: Amounts
    """As the status has it: a key that is missing has not been counted yet."""
    shares: Mapping[str, Amounts]
    """A cluster-wide quota's usage by namespace."""
    managers: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[str, str]:
        return self.kind, self.key

    @property
    def is_aaq(self) -> bool:
        return self.kind != "ResourceQuota"

    @property
    def is_wide(self) -> bool:
        """Cluster-wide, or a namespace's copy of one that is."""
        return "Cluster" in self.kind

    @property
    def short_kind(self) -> str:
        return QUOTA_SHORT_NAMES[self.kind]
