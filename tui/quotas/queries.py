"""Quotas, and the workloads that they refuse, as the console's views ask for them."""

from functools import partial

from tui.shell.context import Query, ViewContext, per_session
from tui.shell.tasks import LatestResult
from ullage.model.limits import Recount
from ullage.model.quota import Quota
from ullage.quota.audit import QuotaAudit, quota_counter
from ullage.quota.failed_creates import FailedCreate, failed_creates
from ullage.quota.kinds import QUOTA_KINDS
from ullage.quota.status import QuotaState, quota_states

_QUOTA_COUNTER = per_session(lambda context: quota_counter(context.source.assumptions))
_LATEST_AUDIT = per_session(lambda _: LatestResult[QuotaAudit]("counting quota usage"))

QUOTA_STATES = Query(
    lambda context: quota_states(context.snapshot, context.namespace),
    depends_on=lambda context: [*map(context.snapshot.index, QUOTA_KINDS), context.namespace],
)
"""Every quota in scope, with its usage as its status reports it."""


def _quota_audit(context: ViewContext) -> QuotaAudit | None:
    count_usage = partial(context.get(_QUOTA_COUNTER), context.snapshot, context.now)
    if context.source.assumptions.calculators:
        return context.get(_LATEST_AUDIT).get(context.snapshot, count_usage, context.request_refresh)
    return count_usage()


QUOTA_AUDIT = Query(_quota_audit)
"""The quotas' usage counted again from the pods.

The user's own AAQ calculators may take minutes. With those, this is the last count that finished, or None before any.
"""


def recount_quota(context: ViewContext, quota: Quota) -> Recount:
    """Return a quota's usage counted from the pods. A count of older pods is marked as incomplete."""
    audit = context.get(QUOTA_AUDIT)
    if audit is None:
        return Recount(None, (context.get(_LATEST_AUDIT).error or "still counting",))
    recount = audit.recount(quota)
    counted_pods = audit.snapshot.pods
    current_pods = context.snapshot.pods
    if counted_pods is current_pods:
        return recount
    if quota.namespace and counted_pods.group(quota.namespace) is current_pods.group(quota.namespace):
        return recount
    # Otherwise the old count would be flagged as disagreeing with a newer status.
    return Recount(recount.used, (*recount.incomplete_because, "counting again"))


def _failed_creates(context: ViewContext) -> list[FailedCreate]:
    return [failure for failure in failed_creates(context.snapshot, context.now) if context.in_scope(failure.namespace)]


FAILED_CREATES = Query(_failed_creates)
"""The workloads in scope whose controllers cannot create pods."""


def current_quota_state(context: ViewContext, quota: Quota) -> QuotaState | None:
    """Return the quota as it is now, or None if it has been deleted."""
    return next((state for state in context.get(QUOTA_STATES) if state.quota.identity == quota.identity), None)
