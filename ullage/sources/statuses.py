"""Writes the statuses that controllers would, where there are none to do it: for files and the demo."""

from datetime import datetime

from ullage.model.snapshot import Input
from ullage.quota.aaq.setup import cluster_quotas_enforced, folded
from ullage.sources.store import Store
from ullage.throttle.audit import ThrottleAudit
from ullage.triage.assumptions import Assumptions


def write_statuses(store: Store, now: datetime, assumptions: Assumptions, *, overwrite: bool = False) -> None:
    snapshot = store.snapshot()
    if throttles := [throttle for throttle in snapshot.throttles if overwrite or throttle.status is None]:
        throttle_audit = ThrottleAudit(snapshot, now, assumptions.throttler)
        for throttle in throttles:
            store.put(Input(throttle.kind), [throttle_audit.with_status(throttle)])
    quotas = [
        quota
        for quota in snapshot.quotas
        if (overwrite or not (quota.enforced or quota.used))
        and (quota.kind != Input.AAQ_CLUSTER_QUOTAS or cluster_quotas_enforced(snapshot))
    ]
    if quotas:
        audit = assumptions.quota_counter()(snapshot, now)
        for quota in quotas:  # ResourceQuotas come first, so a managed one is ready for its parent.
            siblings = store.snapshot().index(Input.QUOTAS).group(quota.namespace).values() if quota.is_aaq else ()
            store.put(Input(quota.kind), [folded(audit.with_status(quota), siblings)])
