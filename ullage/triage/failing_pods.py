"""Finds the pods that have a node and still do not run as they should: killed, evicted, unready or not resized."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from ullage.framework.evidence import Evidence, Observation, condition_evidence
from ullage.framework.finding import Finding, Severity
from ullage.framework.ownership import owner_record
from ullage.model.pod import ContainerFailure, Pod
from ullage.model.record import WorkloadRef
from ullage.model.resources import MEMORY
from ullage.model.snapshot import Snapshot
from ullage.model.wording import format_age, format_amount, format_amounts, pluralize
from ullage.model.workload import Workload
from ullage.triage.memory_limits import why_memory_limit_is_unusable

GRACE_PERIOD = timedelta(minutes=2)
"""What happens in the ordinary course of a rollout is not a finding until it has lasted this long."""
NORMAL_START_REASONS = ("ContainerCreating", "PodInitializing")
_SLOW_PERIOD = timedelta(minutes=10)
"""How long a pod may take to become ready, or to go once its grace period is over."""
_RECENT = timedelta(hours=1)
"""A kill or an eviction that is older than this is no longer a present problem."""
_REPEATED = 2
_MANY_RESTARTS = 5
"""A container with this many restarts is a finding for a while after each one, even though it is up again."""
_OUT_OF_MEMORY = "OOMKilled"
_ORDERLY_ENDS = ("Terminated", "Shutdown", "NodeShutdown", "DeadlineExceeded")
"""The reasons of a pod that ended because its node shut down, or because its own time was up."""


class PodFailure(NamedTuple):
    """What is wrong with one pod that has, or had, a node."""

    pod: Pod
    observation: Observation
    since: datetime | None
    times: int = _REPEATED
    """How often it has happened. A lasting state counts as repeated."""


def pod_failure(snapshot: Snapshot, pod: Pod, now: datetime) -> PodFailure | None:
    """Return what is wrong with a pod that has, or had, a node. Return None if nothing is."""
    if pod.phase == "Failed":
        return _ended(snapshot, pod)
    if pod.phase == "Pending":
        return _not_picked_up(pod, now)
    if pod.phase != "Running":
        return None
    if pod.deleted:
        return _stuck_terminating(pod, now)
    return _restarting(pod, now) or _not_resized(pod) or _unready(snapshot, pod, now)


def failing_workloads(snapshot: Snapshot, now: datetime, namespace: str | None = None) -> list[list[PodFailure]]:
    """Return the lasting or repeated failures, in one list for each workload and cause, the newest pod first."""
    groups: dict[tuple[str, WorkloadRef, str], list[PodFailure]] = defaultdict(list)
    pods = snapshot.pods.group(namespace).values() if namespace else snapshot.pods
    for pod in pods:
        has_sign = pod.conditions or pod.failures or pod.status_reason or pod.deleted or pod.waiting
        if not has_sign and pod.phase != "Pending":
            continue
        failure = pod_failure(snapshot, pod, now)
        if failure and _is_present(snapshot, failure, now):
            groups[pod.namespace, pod.workload_ref, failure.observation.key].append(failure)
    repeated = [group for group in groups.values() if sum(failure.times for failure in group) >= _REPEATED]
    return [sorted(group, key=lambda failure: failure.pod.creation_order, reverse=True) for group in repeated]


def failure_findings(snapshot: Snapshot, now: datetime, namespace: str | None = None) -> list[Finding]:
    """Return a finding for each workload and cause. This looks at every pod, so the console does it on a thread."""
    separate = []
    by_node: dict[tuple[str, str], list[PodFailure]] = defaultdict(list)
    for failures in failing_workloads(snapshot, now, namespace):
        newest = failures[0]
        # A node that evicts or rejects the pods of several workloads is one cause.
        if newest.pod.status_reason and all(failure.pod.node == newest.pod.node for failure in failures):
            by_node[newest.pod.node, newest.observation.key] += failures
        else:
            separate.append(failures)
    return [_finding_about(failures) for failures in (*separate, *by_node.values())]


def _finding_about(failures: Sequence[PodFailure]) -> Finding:
    newest = failures[0]
    severity = newest.observation.severity
    subject = f"{newest.pod.namespace}/{newest.pod.workload}"
    if others := len({(failure.pod.namespace, failure.pod.workload_ref) for failure in failures}) - 1:
        subject += f" +{others}"
    return Finding(
        Severity.WARNING if severity is None else severity,
        subject,
        f"{pluralize(len(failures), 'pod')}: {newest.observation.cause}",
        evidence=[failure.pod for failure in failures],
        since=min((failure.since for failure in failures if failure.since), default=None),
        since_at_least=bool(newest.pod.failures or newest.pod.finished),
        pods_affected=len(failures),
    )


def _is_present(snapshot: Snapshot, failure: PodFailure, now: datetime) -> bool:
    """Return whether a failure is a problem now, and one that no finding about its node explains."""
    pod = failure.pod
    if pod.finished:
        is_recent = failure.since is not None and now - failure.since <= _RECENT
        return is_recent and not _has_ended_job(snapshot, pod)
    node = snapshot.nodes.get(pod.node)
    is_new_pod = pod.created is not None and now - pod.created < GRACE_PERIOD
    if is_new_pod or (node and node.not_ready):
        return False
    is_new = failure.since is not None and now - failure.since < GRACE_PERIOD
    return not (is_new and failure.observation.key == "Deferred")


def _has_ended_job(snapshot: Snapshot, pod: Pod) -> bool:
    job = owner_record(snapshot, pod.namespace, pod.workload_ref)
    return job is not None and any(condition.type in ("Complete", "Failed") for condition in job.conditions)


def _ended(snapshot: Snapshot, pod: Pod) -> PodFailure | None:
    """Return the failure of a pod that the kubelet evicted or rejected, or that ran out of memory."""
    times = [condition.last_transition_time for condition in pod.conditions] + [end.time for end in pod.failures]
    ended = max((time for time in times if time), default=pod.started or pod.created)
    if pod.status_reason and pod.status_reason not in _ORDERLY_ENDS:
        verb = f"rejected ({pod.status_reason}) by" if was_rejected(pod) else "evicted from"
        evidence = Evidence(f"Pod {pod.key}", pod.status_reason, pod.status_message, time=ended)
        cause = f"{verb} {pod.node}: {pod.status_message.strip() or 'the kubelet gives no reason'}"
        severity = None
        if was_rejected(pod):
            cause = "; ".join([cause, *_reasons_for_rejection(snapshot, pod)])
            owner = _controller_record(snapshot, pod)
            severity = Severity.CRITICAL if owner and owner.missing else None
        observation = Observation(cause, (evidence,), pod.status_reason, severity=severity)
        return PodFailure(pod, observation, ended, times=1)
    killed = killed_for_memory(pod)
    return PodFailure(pod, killed, ended, times=1) if killed else None


def was_rejected(pod: Pod) -> bool:
    """Return whether the pod got a node, but that node's kubelet refused to run it."""
    return pod.phase == "Failed" and pod.status_reason not in ("", "Evicted", *_ORDERLY_ENDS)


def _reasons_for_rejection(snapshot: Snapshot, pod: Pod) -> Iterator[str]:
    """Yield what the kubelet's message leaves out."""
    node = snapshot.nodes.get(pod.node)
    if node and pod.status_reason in ("NodeAffinity", "MatchNodeSelector"):
        for key, value in pod.spec.node_selector.items():
            if node.labels.get(key) != value:
                yield f"its node selector needs {key}={value}, which {node.name} lacks"
    owner = _controller_record(snapshot, pod)
    if owner and owner.template and owner.template.node:
        yield "its template sets nodeName, so each new pod skips the scheduler and goes there too: remove nodeName"


def _controller_record(snapshot: Snapshot, pod: Pod) -> Workload | None:
    owner = pod.controller
    return owner_record(snapshot, pod.namespace, WorkloadRef(owner.full_kind, owner.name)) if owner else None


def killed_for_memory(pod: Pod) -> Observation | None:
    """Return the observation that a container which is not running now last ended for lack of memory."""
    waiting = {container.container for container in pod.waiting}
    for failure in pod.failures:
        if failure.reason == _OUT_OF_MEMORY and (pod.finished or failure.container in waiting):
            return Observation(_describe_end(pod, failure), (_end_evidence(pod, failure),), _OUT_OF_MEMORY)
    return None


def _restarting(pod: Pod, now: datetime) -> PodFailure | None:
    """Return the failure of a pod whose container crashes again and again, or keeps being killed for memory."""
    backing_off = {waiting.container for waiting in pod.waiting if waiting.reason == "CrashLoopBackOff"}
    for failure in sorted(pod.failures, key=lambda failure: failure.reason != _OUT_OF_MEMORY):
        is_recent = failure.time is not None and now - failure.time <= _RECENT
        is_down = failure.container in backing_off or (is_recent and pod.unready)
        is_killed_for_memory = is_recent and failure.reason == _OUT_OF_MEMORY
        has_just_ended = failure.time is not None and now - failure.time <= _SLOW_PERIOD
        keeps_restarting = has_just_ended and failure.restarts >= _MANY_RESTARTS
        if failure.restarts >= _REPEATED and (is_down or is_killed_for_memory or keeps_restarting):
            cause = f"{_describe_end(pod, failure)}, and has restarted {pluralize(failure.restarts, 'time')}"
            severity = Severity.CRITICAL if is_down else Severity.WARNING
            observation = Observation(cause, (_end_evidence(pod, failure),), failure.reason, severity=severity)
            return PodFailure(pod, observation, failure.time)
    for waiting in pod.waiting:
        if waiting.reason not in NORMAL_START_REASONS and not _is_new_state(pod, now):
            evidence = Evidence(f"Pod {pod.key}", waiting.reason, waiting.message)
            cause = ": ".join(filter(None, [waiting.container, waiting.reason, waiting.message]))
            observation = Observation(cause, (evidence,), "waiting", severity=Severity.CRITICAL)
            return PodFailure(pod, observation, _unready_since(pod))
    return None


def _describe_end(pod: Pod, failure: ContainerFailure) -> str:
    if why := why_memory_limit_is_unusable(pod):
        return f"container {failure.container} failed ({why})"
    if failure.reason != _OUT_OF_MEMORY and not failure.exit_code:
        return f"container {failure.container} stopped with exit code 0 (its command ended, or a probe stopped it)"
    if failure.reason != _OUT_OF_MEMORY:
        return f"container {failure.container} crashed with exit code {failure.exit_code}"
    containers = (*pod.spec.containers, *pod.spec.init_containers)
    limit = next((item.limits.get(MEMORY) for item in containers if item.name == failure.container), None)
    limit_text = f"its limit is {format_amount(MEMORY, limit)}" if limit else "it has no limit of its own"
    return f"container {failure.container} was killed for memory (OOMKilled; {limit_text})"


def _end_evidence(pod: Pod, failure: ContainerFailure) -> Evidence:
    message = f"container {failure.container} ended with exit code {failure.exit_code}"
    return Evidence(f"Pod {pod.key}", failure.reason, message, time=failure.time)


def _not_resized(pod: Pod) -> PodFailure | None:
    condition = pod.condition("PodResizePending")
    if condition is None or condition.status != "True":
        condition = pod.condition("PodResizeInProgress")
        if condition is None or condition.reason != "Error":
            return None
    wanted = [format_amounts(container.requests) for container in pod.spec.containers if container.name in pod.resizes]
    resize = f"its resize to {'; '.join(wanted)}" if any(wanted) else "its resize"
    outcome = {
        "Infeasible": f"is infeasible on {pod.node}",
        "Deferred": f"is deferred until {pod.node} has room",
    }.get(condition.reason, f"has failed on {pod.node}")
    cause = ": ".join(filter(None, [f"{resize} {outcome}", condition.message]))
    observation = Observation(cause, (condition_evidence("Pod", pod.key, condition),), condition.reason)
    return PodFailure(pod, observation, condition.last_transition_time)


def _unready(snapshot: Snapshot, pod: Pod, now: datetime) -> PodFailure | None:
    ready = pod.condition("Ready")
    since = _unready_since(pod)
    # A Job's pod serves no traffic, and is unready for good once one of its containers has finished.
    runs_to_completion = pod.controller is None or pod.controller.kind in ("Job", "Workflow", "TaskRun")
    if ready is None or since is None or now - since < _SLOW_PERIOD or runs_to_completion:
        return None
    node = snapshot.nodes.get(pod.node)
    why = f"its node {pod.node} is not ready" if node and node.not_ready else ready.message or ready.reason
    cause = ": ".join(filter(None, ["running but not ready", why]))
    return PodFailure(pod, Observation(cause, (condition_evidence("Pod", pod.key, ready),), "unready"), since)


def _not_picked_up(pod: Pod, now: datetime) -> PodFailure | None:
    """Return the failure of a pod that has a node, but of which that node's kubelet has reported nothing."""
    # A pod without a UID was written by hand, and no kubelet has seen it.
    if not (pod.node and pod.uid and pod.created) or pod.started or pod.waiting or pod.deleted:
        return None
    if now - pod.created < _SLOW_PERIOD:
        return None
    cause = f"it is on {pod.node}, whose kubelet has not started it"
    return PodFailure(pod, Observation(cause, key="not picked up"), pod.created)


def _stuck_terminating(pod: Pod, now: datetime) -> PodFailure | None:
    """Return the failure of a StatefulSet's pod that does not go. It keeps its name, so nothing replaces it."""
    if pod.deleted is None or now - pod.deleted < _SLOW_PERIOD or pod.workload_ref.kind != "StatefulSet":
        return None
    cause = f"still terminating {format_age(now - pod.deleted)} after its grace period, so it is not replaced"
    return PodFailure(pod, Observation(cause, key="terminating", severity=Severity.CRITICAL), pod.deleted)


def _unready_since(pod: Pod) -> datetime | None:
    ready = pod.condition("Ready")
    return ready.last_transition_time if ready and ready.status != "True" else None


def _is_new_state(pod: Pod, now: datetime) -> bool:
    """Return whether the pod has only just become unready."""
    since = _unready_since(pod)
    return since is not None and now - since < GRACE_PERIOD
