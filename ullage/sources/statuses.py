"""Writes the statuses that controllers would, where there are none to do it: for files, manifests and the demo."""

from collections.abc import Container
from datetime import datetime

from ullage.model.record import Object
from ullage.model.snapshot import Input
from ullage.quota.aaq.setup import cluster_quotas_enforced, folded
from ullage.sources.store import Store
from ullage.throttle.audit import ThrottleAudit
from ullage.triage.assumptions import Assumptions


def write_statuses(
    store: Store,
    now: datetime,
    assumptions: Assumptions,
    *,
    overwrite: bool = False,
    only: Container[str] | None = None,
) -> None:
    """For the objects without one, or with `overwrite` for all. `only` narrows that down by key."""

    def due(record: Object, has_status: bool) -> bool:
        return (overwrite or not has_status) and (only is None or record.key in only)

    snapshot = store.snapshot()
    if throttles := [throttle for throttle in snapshot.throttles if due(throttle, throttle.status is not None)]:
        throttle_audit = ThrottleAudit(snapshot, now, assumptions.throttler)
        for throttle in throttles:
            store.put(Input(throttle.kind), [throttle_audit.with_status(throttle)])
    quotas = [
        quota
        for quota in snapshot.quotas
        if due(quota, bool(quota.enforced or quota.used))
        and (quota.kind != Input.AAQ_CLUSTER_QUOTAS or cluster_quotas_enforced(snapshot))
    ]
    if quotas:
        audit = assumptions.quota_counter()(snapshot, now)
        for quota in quotas:  # ResourceQuotas come first, so a managed one is ready for its parent.
            siblings = store.snapshot().index(Input.QUOTAS).group(quota.namespace).values() if quota.is_aaq else ()
            store.put(Input(quota.kind), [folded(audit.with_status(quota), siblings)])
