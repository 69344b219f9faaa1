"""Finds the pod, workload or other owner that the argument of `ullage why` names."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.framework.evidence import Observation, event_evidence
from ullage.framework.ownership import (
    OWNER_KINDS,
    OwnerLookup,
    is_among,
    known_owners_below,
    owner_chain,
    owner_record,
    pods_owned_by,
    workloads_owned_by,
)
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.sources.kinds import EVENT, POD
from ullage.triage.explainer import Explainer
from ullage.triage.failing_pods import failing_workloads
from ullage.triage.missing_pods import not_created, suspended, workloads_without_pods
from ullage.triage.pending import group_pending_pods, waiting_pods, workload_of_failed_create
from ullage.triage.pending_workload import PendingWorkload

_KUBECTL_KINDS = {
    **dict.fromkeys(("pod", "pods", "po"), "Pod"),
    **dict.fromkeys(("deployment", "deployments", "deploy"), "Deployment"),
    **dict.fromkeys(("replicaset", "replicasets", "rs"), "ReplicaSet"),
    **dict.fromkeys(("statefulset", "statefulsets", "sts"), "StatefulSet"),
    **dict.fromkeys(("daemonset", "daemonsets", "ds"), "DaemonSet"),
    **dict.fromkeys(("cronjob", "cj"), "CronJob"),
    "job": "Job",
    "rollout": "Rollout",
}
"""kubectl users write `deploy/web`, so these words before the slash usually mean a kind and not a namespace."""


class SubjectAnswer(NamedTuple):
    """What `ullage why NAME` says."""

    workloads: list[PendingWorkload]
    note: str = ""
    """If there are no workloads, a sentence that says why there is nothing to explain."""


class _Subject(NamedTuple):
    namespace: str
    name: str
    kind: str
    """Empty if any kind will do."""


def namespace_of_subject(subject: str) -> str | None:
    """Return the namespace in `namespace/name` or `kind/namespace/name`, or None for a bare name or `kind/name`."""
    prefix, _, _ = subject.rpartition("/")
    kind, _, namespace = prefix.rpartition("/")
    return namespace if namespace and (kind or namespace not in _KUBECTL_KINDS) else None


def explain_subject(explainer: Explainer, text: str, default_namespace: str, owner_of: OwnerLookup) -> SubjectAnswer:
    """Explain the pod of this name, or else the waiting, missing and failing pods of the owner of this name.

    Raise UllageError if there is neither.
    """
    snapshot = explainer.snapshot
    subject = _parse(snapshot, text, default_namespace)
    namespace, name, kind = subject
    if kind.lower() in ("", "pod") and (pod := snapshot.pods.get(namespace, name)):
        return SubjectAnswer(group_pending_pods(explainer, [pod]))
    is_watched = any(record.name == name for record in workloads_owned_by(snapshot, namespace, name, kind))
    subjects = [subject]
    if not is_watched:
        below = known_owners_below(snapshot, owner_of, namespace, name, kind)
        subjects += [_Subject(namespace, owner.name, owner.kind) for owner in below]
    pods = list({pod.name: pod for owner in subjects for pod in pods_owned_by(snapshot, *owner)}.values())
    records = [record for owner in subjects for record in workloads_owned_by(snapshot, *owner)]
    workloads = _without_pods(explainer, subjects, records)
    workloads += group_pending_pods(explainer, _waiting_or_failing(explainer, pods))
    if workloads:
        return SubjectAnswer(workloads)
    if pods or records:
        return SubjectAnswer([], _why_nothing_waits(subject, records, pods))
    if warned_about := _only_in_events(explainer, subject):
        return SubjectAnswer([warned_about])
    status = snapshot.sync_status(POD)
    if not status.covers(namespace):
        raise UllageError(status.problem)
    raise UllageError(
        f"there is no pod or workload {namespace}/{name}; `ullage why` without a name lists the pending ones"
    )


def _parse(snapshot: Snapshot, text: str, default_namespace: str) -> _Subject:
    prefix, _, name = text.rpartition("/")
    kind, _, namespace = prefix.rpartition("/")
    is_namespace = any(namespace in index.groups for index in snapshot.objects.values())
    if not kind and namespace in _KUBECTL_KINDS and not is_namespace:
        kind = namespace
        namespace = ""
    return _Subject(namespace or default_namespace, name, _KUBECTL_KINDS.get(kind, kind))


def _without_pods(
    explainer: Explainer, subjects: Sequence[_Subject], records: Sequence[Workload]
) -> list[PendingWorkload]:
    """Return the rows about the subjects' pods that do not exist. `records` are the workloads among and below them."""
    namespace = subjects[0].namespace
    snapshot = explainer.snapshot
    refused = [failed for failed in explainer.failed_creates if failed.namespace == namespace]
    rows = [workload_of_failed_create(explainer, failed) for failed in refused]
    rows += workloads_without_pods(explainer, namespace)
    rows += [suspended(record) for record in records if record.kind == "CronJob" and record.suspended_pods]

    # A queue may hold the owner of the subject, and a ReplicaSet's row has the name of its Deployment.
    related = {record.known_as for record in records if record.missing or record.suspended_pods}
    for record in records:
        if record.suspended_pods:
            related.update(owner_chain(snapshot, record.namespace, record.owner))

    def is_about_subject(row: PendingWorkload) -> bool:
        reference = WorkloadRef(row.kind, row.subject.removeprefix(f"{namespace}/"))
        record = owner_record(snapshot, namespace, reference)
        owners = [reference, *owner_chain(snapshot, namespace, record.owner if record else None)]
        return reference in related or any(is_among(owners, subject.name, subject.kind) for subject in subjects)

    return list(filter(is_about_subject, rows))


def _only_in_events(explainer: Explainer, subject: _Subject) -> PendingWorkload | None:
    """Return the row of an object that owns nothing yet, but about which its operator has recently warned."""
    namespace, name, kind = subject
    events = explainer.snapshot.index(EVENT).by_name(namespace)
    kinds = {event.subject_kind for event in events if event.subject == name} - {"Pod", *OWNER_KINDS}
    for event_kind in sorted(kinds):
        current = explainer.events.about(namespace, event_kind, name)
        if current and kind.lower() in ("", event_kind.lower()):
            evidence = tuple(map(event_evidence, current))
            cause = f"it has no pods; {current[0].reason}: {current[0].message}"
            explanation = not_created(f"{namespace}/{name}", 0, Observation(cause, evidence, "not created"))
            return PendingWorkload(explanation.subject, event_kind, explanation, (), None)
    return None


def _waiting_or_failing(explainer: Explainer, pods: Sequence[Pod]) -> list[Pod]:
    """Return those of one namespace's pods that wait, or that fail in a way that `ullage triage` reports."""
    if not pods:
        return []
    failures = failing_workloads(explainer.snapshot, explainer.now, pods[0].namespace)
    failing = {failure.pod.name for group in failures for failure in group}
    waiting = {pod.name for pod in waiting_pods(explainer.snapshot, pods[0].namespace)}
    return [pod for pod in pods if pod.name in failing or pod.name in waiting]


def _why_nothing_waits(subject: _Subject, records: Sequence[Workload], pods: Sequence[Pod]) -> str:
    key = f"{subject.namespace}/{subject.name}"
    record = next((record for record in records if record.name == subject.name), None)
    if record is None or any(not pod.finished for pod in pods):
        return f"{key} has no pending pods"
    ended = next((condition for condition in record.conditions if condition.type in ("Complete", "Failed")), None)
    if ended and ended.type == "Failed":
        reason = f"it has failed: {ended.message or ended.reason}"
    elif ended:
        reason = "it has finished"
    elif record.kind == "CronJob":
        reason = "none of its Jobs is running"
    elif record.paused:
        reason = "it is paused"
    elif record.wanted:
        reason = "its controller has not created any yet"
    else:
        reason = "it wants none"
    return f"{record.kind} {key} has no pods to run: {reason}"
