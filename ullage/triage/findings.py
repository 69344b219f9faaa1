"""What needs attention: one finding for each cause, the worst first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum

from ullage.headroom.rooms import NodeRoom
from ullage.headroom.warnings import colocation_warnings
from ullage.katalyst.setup import node_settings_lookup
from ullage.model.limits import NEARLY_FULL, LimitUsage
from ullage.model.metrics import RATE_WINDOW
from ullage.model.pod import Pod
from ullage.model.record import Object
from ullage.model.resources import RECLAIMED_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_amount, format_usage, percent, pluralize, short_limit_name, short_resource_name
from ullage.quota.status import QuotaState
from ullage.throttle.cfs import CpuThrottling
from ullage.throttle.status import ThrottleState
from ullage.triage.obstacle import Obstacle
from ullage.triage.pending_workload import PendingWorkload

_PATIENCE = timedelta(minutes=2)
"""Until then, a pod that is merely being scheduled or started is no trouble."""
_UNDER_WAY = {"ContainerCreating", "PodInitializing"}


class Severity(IntEnum):
    CRITICAL = 0
    WARNING = 1


@dataclass(frozen=True)
class Finding:
    severity: Severity
    subject: str
    summary: str
    evidence: Sequence[Object] | Sequence[PendingWorkload]
    since: datetime | None = None
    since_at_least: bool = False
    """Nothing records when it began, but it has been so since then at least."""
    pods_affected: int = 0
    """The pods that it affects."""


def findings(
    snapshot: Snapshot,
    now: datetime,
    rooms: Iterable[NodeRoom],
    waits: Sequence[PendingWorkload],
    throttles: Iterable[ThrottleState],
    quotas: Iterable[QuotaState],
    cpu: Iterable[CpuThrottling],
) -> list[Finding]:
    """A throttle or quota that stops pods is told once, with them."""
    blamed = {limit for wait in waits for limit in wait.limits}
    found = [
        *_of_nodes(snapshot, rooms, now),
        *_of_waits(waits, now),
        *_of_throttles(snapshot, (one for one in throttles if (one.throttle.kind, one.throttle.key) not in blamed)),
        *_of_quotas(snapshot, (one for one in quotas if one.quota.identity not in blamed)),
        *_of_cpu(cpu, now),
    ]
    return sorted(found, key=lambda finding: (finding.severity, -finding.pods_affected, finding.subject))


def _of_nodes(snapshot: Snapshot, rooms: Iterable[NodeRoom], now: datetime) -> Iterator[Finding]:
    alike, settings = defaultdict(list), node_settings_lookup(snapshot, now)
    for room in rooms:
        for trouble, finding in _of_node(snapshot, room):
            alike[trouble].append(finding)
        for one in colocation_warnings(snapshot, room, settings):
            severity = Severity.CRITICAL if one.urgent else Severity.WARNING
            alike[one.group_summary].append(
                Finding(severity, room.name, one.summary, [room.node], one.since, since_at_least=True)
            )
    for trouble, (first, *others) in alike.items():
        if not others:
            yield first
            continue
        nodes = [node for one in (first, *others) for node in one.evidence if isinstance(node, Object)]
        since = min((one.since for one in (first, *others) if one.since), default=None)
        summary, weight = f"{len(nodes):,} nodes {trouble}", sum(one.pods_affected for one in (first, *others))
        yield Finding(
            first.severity, f"{first.subject} +{len(others)}", summary, nodes, since, first.since_at_least, weight
        )


def _of_node(snapshot: Snapshot, room: NodeRoom) -> Iterator[tuple[str, Finding]]:
    node, pods = room.node, snapshot.by_node.group(room.name).values()
    if ready := node.not_ready:
        summary, since = f"not ready: {ready.message or ready.reason or ready.status}", ready.last_transition_time
        yield "not ready", Finding(Severity.CRITICAL, node.name, summary, [node], since, pods_affected=len(pods))
    for pressure in node.pressures:
        summary, since = (
            f"under {pressure.type.removesuffix('Pressure').lower()} pressure",
            pressure.last_transition_time,
        )
        yield summary, Finding(Severity.WARNING, node.name, summary, [node], since, pods_affected=len(pods))
    for kind, free in (("", room.free), ("reclaimed ", room.reclaimable and room.reclaimable.free)):
        for resource, left in (free or {}).items():
            if left < 0 and resource not in RECLAIMED_RESOURCES:
                name, since = f"{kind}{short_resource_name(resource)}", None if kind else _newest(pods)
                summary = f"{name} over-committed by {format_amount(resource, -left)}"
                yield f"over-committed on {name}", Finding(Severity.WARNING, node.name, summary, [node], since, True)


def _of_waits(waits: Iterable[PendingWorkload], now: datetime) -> Iterator[Finding]:
    alike = defaultdict(list)
    for wait in waits:
        routine = wait.obstacle is Obstacle.NONE or _is_starting(wait)
        if not (routine and wait.since and now - wait.since < _PATIENCE):
            alike[wait.shared_cause or wait.key].append(wait)
    for group in alike.values():
        first, pods = group[0], sum(wait.count for wait in group)
        calm = first.obstacle is Obstacle.NONE or (first.obstacle is Obstacle.GATE and not first.limits)
        calm = (
            calm
            or _is_starting(first)
            or (first.obstacle is Obstacle.UNKNOWN and not first.explanation.scheduler_message)
        )
        others = len({wait.subject for wait in group}) - 1
        who = pluralize(pods, "pod") + (f" of {others + 1:,} workloads" if others else "")
        state = {Obstacle.ADMISSION: "refused", Obstacle.START: "not started"}.get(first.obstacle, "waiting")
        cause = first.shared_cause if others and first.obstacle is Obstacle.NODES else first.explanation.cause
        yield Finding(
            Severity.WARNING if calm else Severity.CRITICAL,
            first.subject + (f" +{others}" if others else ""),
            f"{who} {state}{', though' if first.obstacle is Obstacle.NONE else ':'} {cause}",
            group,
            first.since,
            pods_affected=pods,
        )


def _is_starting(wait: PendingWorkload) -> bool:
    return wait.obstacle is Obstacle.START and all(one.reason in _UNDER_WAY for one in wait.pods[0].waiting)


def _of_throttles(snapshot: Snapshot, states: Iterable[ThrottleState]) -> Iterator[Finding]:
    for state in states:
        if state.usages and state.usages[0].full:
            throttle, summary = state.throttle, f"throttle reached: {_figures(state.usages[0])}"
            since = _newest(snapshot.pods.group(throttle.namespace).values())
            yield Finding(Severity.WARNING, throttle.key.lstrip("/"), summary, [throttle], since, since_at_least=True)


def _of_quotas(snapshot: Snapshot, states: Iterable[QuotaState]) -> Iterator[Finding]:
    for state in states:
        if state.usages and ((fill := state.usages[0]).share or 0) >= NEARLY_FULL:
            quota, summary = state.quota, f"quota {'full' if fill.full else 'nearly full'}: {_figures(fill)}"
            since = _newest(
                pod for name in quota.shares or [quota.namespace] for pod in snapshot.pods.group(name).values()
            )
            yield Finding(Severity.WARNING, quota.key.lstrip("/"), summary, [quota], since, True, int(fill.full))


def _of_cpu(rows: Iterable[CpuThrottling], now: datetime) -> Iterator[Finding]:
    starved = defaultdict(list)
    for row in rows:
        if row.starved:
            starved[f"{row.pod.namespace}/{row.pod.workload}"].append(row)
    for subject, containers in starved.items():
        worst = max(containers, key=lambda row: row.ratio)
        summary = f"{pluralize(len(containers), 'container')} CPU-throttled, up to {percent(worst.ratio)} of periods"
        yield Finding(Severity.WARNING, subject, summary, [worst.pod], now - RATE_WINDOW, True, len(containers))


def _figures(fill: LimitUsage) -> str:
    return f"{short_limit_name(fill.resource)} {format_usage(fill)}"


def _newest(pods: Iterable[Pod]) -> datetime | None:
    """Sums of requests rise only when a pod arrives."""
    return max((moment for pod in pods if (moment := pod.started or pod.created)), default=None)
