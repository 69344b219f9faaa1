"""The finding for a quota that is full or nearly full."""

from collections.abc import Iterator

from ullage.framework.finding import Finding, FindingContext, Severity, newest_start
from ullage.model.limits import NEARLY_FULL
from ullage.model.wording import format_usage, short_limit_name
from ullage.quota.status import quota_states


def quota_findings(context: FindingContext) -> Iterator[Finding]:
    snapshot = context.snapshot
    for state in context.compute(quota_states, snapshot, context.namespace):
        quota = state.quota
        if not state.usages or quota.identity in context.known_blockers:
            continue
        fullest = state.usages[0]
        if (fullest.share or 0) < NEARLY_FULL:
            continue
        namespaces = quota.shares or [quota.namespace]
        yield Finding(
            Severity.WARNING,
            quota.key.lstrip("/"),
            f"quota {'full' if fullest.full else 'nearly full'}: "
            f"{short_limit_name(fullest.resource)} {format_usage(fullest)}",
            evidence=[quota],
            since=newest_start(pod for name in namespaces for pod in snapshot.pods.group(name).values()),
            since_at_least=True,
            pods_affected=int(fullest.full),  # The next pod is refused. This ranks it above a nearly full quota.
        )
