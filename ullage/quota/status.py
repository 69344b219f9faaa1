"""Where each quota stands, by the status that admission reads."""

from collections.abc import Iterator

from ullage.model.limits import Fill, fills
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts
from ullage.model.snapshot import Input, Snapshot


class QuotaState(Record, frozen=True):
    quota: Quota
    hard: Amounts
    """What is enforced; until the controller has written a status, what the spec asks."""
    fills: tuple[Fill, ...]

    @property
    def caveat(self) -> str:
        if self.quota.hard and not self.quota.enforced:
            return "no status yet"
        return "the spec has other limits, not yet enforced" if self.hard != self.quota.hard else ""


def quota_states(snapshot: Snapshot, namespace: str | None = None) -> list[QuotaState]:
    """Fullest first. With a namespace: its own quotas, and the cluster-wide ones that may cover it."""
    states = [
        QuotaState(quota, hard := quota.enforced or quota.hard, fills(quota.used, hard))
        for quota in _distinct(snapshot)
        if not namespace or quota.namespace == namespace or (not quota.namespace and _may_cover(quota, namespace))
    ]
    return sorted(states, key=lambda s: (-(s.fills[0].share or 0) if s.fills else 0, s.quota.key, s.quota.kind))


def _may_cover(quota: Quota, namespace: str) -> bool:
    return namespace in quota.shares or not quota.shares


def _distinct(snapshot: Snapshot) -> Iterator[Quota]:
    """Leaves out the copies that AAQ makes of a quota, wherever the original can be seen."""
    originals = {(quota.kind, quota.namespace, quota.name) for quota in snapshot.quotas}
    for quota in snapshot.quotas:
        if quota.kind == Input.AAQ_APPLIED_QUOTAS:
            copied = (Input.AAQ_CLUSTER_QUOTAS, "", quota.name) in originals
        else:
            copied = any((owner.kind, quota.namespace, owner.name) in originals for owner in quota.owners)
        if not copied:
            yield quota
