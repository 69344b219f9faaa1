"""How full each quota is according to its status, which is also what admission reads.

Nothing is recounted here. `audit.py` does that.
"""

from collections.abc import Iterator

from ullage import compat
from ullage.model.limits import LimitUsage, fullest_share, limit_usages
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.setup import managed_quota_name, with_managed_usage
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_QUOTA, RESOURCE_QUOTA


class QuotaState(Record, frozen=True):
    """A quota with its limits and its reported usage."""

    quota: Quota
    hard: Amounts
    """The limits in the status. Until the controller has written a status, these are the spec's."""
    usages: tuple[LimitUsage, ...]
    """The usage of each limit, fullest first."""

    @property
    def caution(self) -> str:
        """A few words that the user should read before trusting the figures. It is empty if there are none."""
        if self.quota.hard and not self.quota.enforced:
            return "no status yet"
        if self.hard != self.quota.hard:
            return "the spec has other limits, not yet enforced"
        return ""


def quota_states(snapshot: Snapshot, namespace: str | None = None) -> list[QuotaState]:
    """Return the state of each quota, fullest first.

    With a namespace, return only its own quotas and the cluster-wide ones that may cover it.
    """
    states = []
    for quota in _quotas_without_copies(snapshot):
        if not namespace or _may_cover(quota, namespace):
            hard = quota.enforced or quota.hard
            states.append(QuotaState(quota, hard, limit_usages(quota.used, hard)))
    return sorted(states, key=lambda state: (-fullest_share(state.usages), state.quota.key, state.quota.kind))


def _may_cover(quota: Quota, namespace: str) -> bool:
    if quota.namespace:
        return quota.namespace == namespace
    # A cluster-wide quota whose status lists no namespaces yet could cover any of them.
    return namespace in quota.shares or not quota.shares


def _quotas_without_copies(snapshot: Snapshot) -> Iterator[Quota]:
    """Yield all quotas, except those that AAQ derives from another quota which can be read too.

    AAQ copies a cluster-wide quota into each namespace, and manages a ResourceQuota for each of its namespaced quotas.
    """
    cluster_quotas = snapshot.index(AAQ_CLUSTER_QUOTA).group("")
    managed_quotas = {(quota.namespace, managed_quota_name(quota)) for quota in snapshot.index(AAQ_QUOTA)}
    for quota in snapshot.quotas:
        if quota.kind == AAQ_APPLIED_QUOTA and quota.name in cluster_quotas:
            continue
        if quota.kind == RESOURCE_QUOTA and (quota.namespace, quota.name) in managed_quotas:
            continue
        yield with_managed_usage(quota, snapshot.index(RESOURCE_QUOTA).group(quota.namespace).values())


# Names from the first release.
compat.keep_old_attributes(QuotaState, caveat="caution", fills="usages")
