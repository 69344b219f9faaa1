"""Where each quota stands, by the status that admission reads."""

from collections.abc import Iterator

from ullage import compat
from ullage.model.limits import LimitUsage, limit_usages
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.setup import managed_quota_name, with_managed_usage
from ullage.quota.kinds import AAQ_APPLIED_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_QUOTA, RESOURCE_QUOTA


class QuotaState(Record, frozen=True):
    quota: Quota
    hard: Amounts
    """What is enforced; until the controller has written a status, what the spec asks."""
    usages: tuple[LimitUsage, ...]

    @property
    def caution(self) -> str:
        if self.quota.hard and not self.quota.enforced:
            return "no status yet"
        return "the spec has other limits, not yet enforced" if self.hard != self.quota.hard else ""


def quota_states(snapshot: Snapshot, namespace: str | None = None) -> list[QuotaState]:
    """Fullest first. With a namespace: its own quotas, and the cluster-wide ones that may cover it."""
    states = [
        QuotaState(quota, hard := quota.enforced or quota.hard, limit_usages(quota.used, hard))
        for quota in _distinct(snapshot)
        if not namespace or quota.namespace == namespace or (not quota.namespace and _may_cover(quota, namespace))
    ]
    return sorted(states, key=lambda s: (-(s.usages[0].share or 0) if s.usages else 0, s.quota.key, s.quota.kind))


def _may_cover(quota: Quota, namespace: str) -> bool:
    return namespace in quota.shares or not quota.shares


def _distinct(snapshot: Snapshot) -> Iterator[Quota]:
    """The copies that AAQ makes of a quota are folded into it, wherever it can be seen."""
    originals = {(quota.kind, quota.namespace, quota.name) for quota in snapshot.quotas}
    managed = {(quota.namespace, managed_quota_name(quota)) for quota in snapshot.index(AAQ_QUOTA)}
    for quota in snapshot.quotas:
        if quota.kind == AAQ_APPLIED_QUOTA:
            copied = (AAQ_CLUSTER_QUOTA, "", quota.name) in originals
        else:
            copied = quota.kind == RESOURCE_QUOTA and (quota.namespace, quota.name) in managed
        if not copied:
            yield with_managed_usage(quota, snapshot.index(RESOURCE_QUOTA).group(quota.namespace).values())


# Names from the first release.
compat.keep_old_attributes(QuotaState, caveat="caution", fills="usages")
