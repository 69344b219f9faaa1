"""Stands in for kube-throttler's controllers, where there is no cluster to run them."""

from datetime import datetime

from ullage.model.assumptions import Assumptions
from ullage.registry import NeedsStatus
from ullage.sources.store import Store
from ullage.throttle.audit import ThrottleAudit


def write_throttle_statuses(store: Store, now: datetime, assumptions: Assumptions, needs_status: NeedsStatus) -> None:
    """Give throttles the status that their controller would write."""
    snapshot = store.snapshot()
    throttles = [throttle for throttle in snapshot.throttles if needs_status(throttle, throttle.status is not None)]
    if not throttles:
        return
    audit = ThrottleAudit(snapshot, now, assumptions.throttler)
    for throttle in throttles:
        store.put(throttle.kind, [audit.with_status(throttle)])
