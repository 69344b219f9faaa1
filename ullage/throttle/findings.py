"""The findings for a throttle that is reached, and for containers that are held to their CPU limit."""

from collections import defaultdict
from collections.abc import Iterator

from ullage.framework.finding import Finding, FindingContext, Severity, newest_start
from ullage.model.metrics import rate_window_of
from ullage.model.wording import format_usage, percent, pluralize, short_limit_name
from ullage.throttle.cfs import CpuThrottling, cpu_throttling
from ullage.throttle.status import throttle_states


def throttle_findings(context: FindingContext) -> Iterator[Finding]:
    yield from _reached_throttles(context)
    yield from _cpu_throttled_workloads(context)


def _reached_throttles(context: FindingContext) -> Iterator[Finding]:
    snapshot = context.snapshot
    for state in context.compute(throttle_states, snapshot, context.now, context.namespace):
        throttle = state.throttle
        if not state.usages or (throttle.kind, throttle.key) in context.known_blockers:
            continue
        fullest = state.usages[0]
        if fullest.full:
            yield Finding(
                Severity.WARNING,
                throttle.key.lstrip("/"),
                f"throttle reached: {short_limit_name(fullest.resource)} {format_usage(fullest)}",
                evidence=[throttle],
                since=newest_start(snapshot.pods.group(throttle.namespace).values()),
                since_at_least=True,
            )


def _cpu_throttled_workloads(context: FindingContext) -> Iterator[Finding]:
    by_workload: dict[str, list[CpuThrottling]] = defaultdict(list)
    for container in context.compute(cpu_throttling, context.snapshot, context.namespace) or ():
        if container.starved:
            by_workload[f"{container.pod.namespace}/{container.pod.workload}"].append(container)
    for workload, containers in by_workload.items():
        worst = max(containers, key=lambda container: container.ratio)
        yield Finding(
            Severity.WARNING,
            workload,
            f"{pluralize(len(containers), 'container')} CPU-throttled, up to {percent(worst.ratio)} of periods",
            evidence=[worst.pod],
            since=context.now - rate_window_of(context.snapshot.metrics),
            since_at_least=True,
            pods_affected=len(containers),
        )
