"""What a verdict on a pod could not take into account."""

from collections.abc import Iterable, Iterator

from ullage.model.feed import State
from ullage.model.pod import Pod
from ullage.model.snapshot import MACHINE_INPUTS, THROTTLE_INPUTS, Input, Snapshot
from ullage.quota.aaq.launcher import is_owned_by_machine
from ullage.quota.aaq.setup import gate_quotas, is_gated
from ullage.quota.audit import aaq_doubts
from ullage.quota.usage import pod_keys
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.plugin import Decision

_GATE_INPUTS = (Input.AAQ_QUOTAS, Input.AAQ_APPLIED_QUOTAS)
CREATION_INPUTS = (Input.QUOTAS, Input.LIMIT_RANGES, *_GATE_INPUTS)


def unread(snapshot: Snapshot, kinds: Iterable[Input], namespace: str) -> Iterator[str]:
    for kind in kinds:
        if not (feed := snapshot.feed(kind)).covers(namespace):
            yield f"{kind} objects have not loaded" if feed.state is State.LOADING else feed.problem


def of_creation(snapshot: Snapshot, pod: Pod, sidecars: int) -> Iterator[str]:
    yield from unread(snapshot, CREATION_INPUTS, pod.namespace)
    quotas = snapshot.index(Input.QUOTAS).group(pod.namespace).values()
    if any(scope.key == "PriorityClass" for quota in quotas for scope in quota.scopes):
        yield from unread(snapshot, [Input.PRIORITY_CLASSES], "")
    if pod.spec.runtime_class and not snapshot.feed(Input.RUNTIME_CLASSES).has_data:
        yield f"the overhead of RuntimeClass {pod.spec.runtime_class} is not known"
    if gate_quotas(snapshot, pod.namespace):
        yield from of_gate(snapshot, pod, sidecars)
        if is_gated(snapshot, pod.namespace) is None:
            yield f"whether AAQ gates {pod.namespace}: its labels are not known"


def of_other_objects(snapshot: Snapshot, namespace: str) -> Iterator[str]:
    """A workload is an object itself, and may make claims."""
    for quota in snapshot.index(Input.QUOTAS).group(namespace).values():
        if others := sorted(quota.hard.keys() - pod_keys(quota.hard)):
            yield f"quota {quota.name} also limits {', '.join(others)}"


def of_gate(snapshot: Snapshot, pod: Pod, sidecars: int) -> Iterator[str]:
    yield from aaq_doubts(snapshot, sidecars)
    yield from unread(snapshot, [*_GATE_INPUTS, *(MACHINE_INPUTS if is_owned_by_machine(pod) else ())], pod.namespace)


def of_throttles(snapshot: Snapshot, pod: Pod, audit: ThrottleAudit, decisions: Iterable[Decision]) -> Iterator[str]:
    yield from unread(snapshot, THROTTLE_INPUTS, pod.namespace)
    for decision in decisions:
        yield from (f"throttle {key}: the labels of {pod.namespace} are not known" for key in decision.undecided)
        unwritten = (check.throttle.key for check in decision.checks if check.throttle.status is None)
        yield from (f"throttle {key} has no status, so the throttler takes it for unused" for key in unwritten)
    for throttle in audit.passed_by_assumption(pod):
        yield f"throttle {throttle} selects it, but its scheduler, {pod.spec.scheduler}, is assumed not to check"
