"""The trouble that objects' own statuses show: one finding per cause, worst first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from enum import IntEnum

from ullage.headroom.rooms import NodeRoom
from ullage.model.limits import NEARLY_FULL, Fill
from ullage.model.pod import Pod
from ullage.model.record import Object, Record
from ullage.model.resources import RECLAIMED
from ullage.model.wording import amount, count, limit_name, percent, resource_name
from ullage.quota.refusals import Refused
from ullage.quota.status import QuotaState
from ullage.throttle.cfs import CpuThrottling
from ullage.throttle.plugin import Verdict
from ullage.throttle.status import ThrottleState


class Severity(IntEnum):
    CRITICAL = 0
    WARNING = 1


class Finding(Record, frozen=True):
    severity: Severity
    subject: str
    summary: str
    evidence: Object
    since: datetime | None = None
    pods: int = 0


def findings(
    rooms: Iterable[NodeRoom],
    unbound: Iterable[Pod],
    throttles: Collection[ThrottleState],
    quotas: Iterable[QuotaState],
    cpu: Iterable[CpuThrottling],
    refused: Iterable[Refused] = (),
) -> list[Finding]:
    held = {hold.pod.key for state in throttles for hold in state.holds or ()}
    found = [
        *(finding for room in rooms for finding in _of_node(room)),
        *_of_waiting(pod for pod in unbound if pod.key not in held),
        *(finding for state in throttles for finding in _of_throttle(state)),
        *(finding for state in quotas for finding in _of_quota(state)),
        *_of_cpu(cpu),
        *map(_of_refusal, refused),
    ]
    return sorted(found, key=lambda finding: (finding.severity, -finding.pods, finding.subject))


def _of_node(room: NodeRoom) -> Iterator[Finding]:
    node = room.node
    if ready := node.not_ready:
        summary = f"not ready: {ready.message or ready.reason or ready.status}"
        yield Finding(Severity.CRITICAL, node.name, summary, node, ready.last_transition_time)
    for pressure in node.pressures:
        summary = f"under {pressure.type.removesuffix('Pressure').lower()} pressure"
        yield Finding(Severity.WARNING, node.name, summary, node, pressure.last_transition_time)
    for resource, free in (room.free or {}).items():
        if free < 0 and resource not in RECLAIMED:
            summary = f"{resource_name(resource)} over-committed by {amount(resource, -free)}"
            yield Finding(Severity.WARNING, node.name, summary, node)
    for resource, free in (room.reclaimable.free if room.reclaimable else {}).items():
        if free < 0:
            summary = f"reclaimed {resource_name(resource)} over-committed by {amount(resource, -free)}"
            yield Finding(Severity.WARNING, node.name, summary, node)


def _of_waiting(unbound: Iterable[Pod]) -> Iterator[Finding]:
    waiting = defaultdict(list)
    for pod in unbound:
        if not pod.deleted:
            waiting[f"{pod.namespace}/{pod.workload}", bool(pod.spec.gates)].append(pod)
    for (subject, gated), pods in waiting.items():
        first = min(pods, key=lambda pod: pod.name)
        condition = first.condition("PodScheduled")
        if gated:
            severity, why = Severity.WARNING, f"gated by {', '.join(first.spec.gates)}"
        elif condition and condition.message:
            reasons = condition.message.partition(". ")[0].split("nodes are available: ")[-1]
            severity, why = Severity.CRITICAL, f"pending: {_telling_first(reasons)}"
        else:
            severity, why = Severity.WARNING, f"pending: no word yet from {first.spec.scheduler}"
        yield Finding(severity, subject, f"{count(len(pods), 'pod')} {why}", first, _oldest(pods), len(pods))


def _telling_first(reasons: str) -> str:
    """Shortages, then the commonest. The scheduler sorts its reasons as text, which buries the one that matters."""

    def weight(reason: str) -> tuple[bool, int]:
        nodes = reason.partition(" ")[0]
        return "Insufficient" in reason or "Too many" in reason, int(nodes) if nodes.isdecimal() else 0

    return ", ".join(sorted(reasons.rstrip(".").split(", "), key=weight, reverse=True))


def _of_throttle(state: ThrottleState) -> Iterator[Finding]:
    throttle, fill = state.throttle, state.fills[0] if state.fills else None
    subject = throttle.key.lstrip("/")
    never = [hold.pod for hold in state.holds or () if hold.verdict == Verdict.NEVER_FITS]
    waiting = [hold.pod for hold in state.holds or () if hold.verdict != Verdict.NEVER_FITS]
    if never:
        summary = f"throttle: {count(len(never), 'pod')} can never fit its threshold"
        yield Finding(Severity.CRITICAL, subject, summary, throttle, _oldest(never), len(never))
    if waiting:
        summary = f"throttle holds {count(len(waiting), 'pod')}" + (f": {_figures(fill)}" if fill else "")
        yield Finding(Severity.CRITICAL, subject, summary, throttle, _oldest(waiting), len(waiting))
    elif fill and fill.full:
        yield Finding(Severity.WARNING, subject, f"throttle reached: {_figures(fill)}", throttle)


def _of_quota(state: QuotaState) -> Iterator[Finding]:
    if state.fills and ((fill := state.fills[0]).share or 0) >= NEARLY_FULL:
        severity, word = (Severity.CRITICAL, "full") if fill.full else (Severity.WARNING, "nearly full")
        yield Finding(severity, state.quota.key.lstrip("/"), f"quota {word}: {_figures(fill)}", state.quota)


def _of_refusal(refused: Refused) -> Finding:
    summary = f"{count(refused.missing, 'pod') if refused.missing else 'pods'} refused: {refused.message}"
    return Finding(Severity.CRITICAL, refused.key, summary, refused.witness, refused.since, refused.missing or 1)


def _of_cpu(rows: Iterable[CpuThrottling]) -> Iterator[Finding]:
    starved = defaultdict(list)
    for row in rows:
        if row.starved:
            starved[f"{row.pod.namespace}/{row.pod.workload}"].append(row)
    for subject, containers in starved.items():
        worst = max(containers, key=lambda row: row.ratio)
        summary = f"{count(len(containers), 'container')} CPU-throttled, up to {percent(worst.ratio)} of periods"
        yield Finding(Severity.WARNING, subject, summary, worst.pod)


def _figures(fill: Fill) -> str:
    used = "?" if fill.used is None else amount(fill.resource, fill.used)
    return f"{limit_name(fill.resource)} {used} of {amount(fill.resource, fill.limit)}"


def _oldest(pods: Iterable[Pod]) -> datetime | None:
    return min((pod.created for pod in pods if pod.created), default=None)
