"""Where each quota stands, by the status that admission reads."""

from collections.abc import Iterator

from ullage.model.limits import Fill, fills
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts
from ullage.model.snapshot import Input, Snapshot
from ullage.quota.aaq.setup import folded, managed_name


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
    """The copies that AAQ makes of a quota are folded into it, wherever it can be seen."""
    originals = {(quota.kind, quota.namespace, quota.name) for quota in snapshot.quotas}
    managed = {(quota.namespace, managed_name(quota)) for quota in snapshot.index(Input.AAQ_QUOTAS)}
    for quota in snapshot.quotas:
        if quota.kind == Input.AAQ_APPLIED_QUOTAS:
            copied = (Input.AAQ_CLUSTER_QUOTAS, "", quota.name) in originals
        else:
            copied = quota.kind == Input.QUOTAS and (quota.namespace, quota.name) in managed
        if not copied:
            yield folded(quota, snapshot.index(Input.QUOTAS).group(quota.namespace).values())
