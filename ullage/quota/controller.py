"""Stands in for the quota controllers of Kubernetes and AAQ, where there is no cluster to run them."""

from datetime import datetime

from ullage.model.assumptions import Assumptions
from ullage.quota.aaq.setup import cluster_quotas_enforced, with_managed_usage
from ullage.quota.audit import quota_counter
from ullage.quota.kinds import AAQ_CLUSTER_QUOTA, RESOURCE_QUOTA
from ullage.registry import NeedsStatus
from ullage.sources.store import Store


def write_quota_statuses(store: Store, now: datetime, assumptions: Assumptions, needs_status: NeedsStatus) -> None:
    """Give quotas the status that their controller would write."""
    snapshot = store.snapshot()
    quotas = [
        quota
        for quota in snapshot.quotas
        if needs_status(quota, bool(quota.enforced or quota.used))
        and (quota.kind != AAQ_CLUSTER_QUOTA or cluster_quotas_enforced(snapshot))
    ]
    if not quotas:
        return
    audit = quota_counter(assumptions)(snapshot, now)
    # ResourceQuotas come first, so one that AAQ manages has its status before the AAQ quota that reads it.
    for quota in quotas:
        counted = audit.with_status(quota)
        if quota.is_aaq:
            counted = with_managed_usage(counted, store.snapshot().index(RESOURCE_QUOTA).by_name(quota.namespace))
        store.put(quota.kind, [counted])
