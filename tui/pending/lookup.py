"""Finds the pod, workload or other owner that the argument of `ullage why` names."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.errors import UllageError
from ullage.framework.ownership import is_among, owner_chain, owner_record, pods_owned_by, workloads_owned_by
from ullage.model.pod import Pod
from ullage.model.record import WorkloadRef
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Workload
from ullage.sources.kinds import POD
from ullage.triage.explainer import Explainer
from ullage.triage.failing_pods import failing_workloads
from ullage.triage.missing_pods import suspended, workloads_without_pods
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


def explain_subject(explainer: Explainer, text: str, default_namespace: str) -> SubjectAnswer:
    """Explain the pod of this name, or else the waiting, missing and failing pods of the owner of this name.

    Raise UllageError if there is neither.
    """
    snapshot = explainer.snapshot
    subject = _parse(snapshot, text, default_namespace)
    namespace, name, kind = subject
    if kind.lower() in ("", "pod") and (pod := snapshot.pods.get(namespace, name)):
        return SubjectAnswer(group_pending_pods(explainer, [pod]))
    pods = list(pods_owned_by(snapshot, namespace, name, kind))
    records = list(workloads_owned_by(snapshot, namespace, name, kind))
    workloads = _without_pods(explainer, subject, records) + group_pending_pods(
        explainer, _waiting_or_failing(explainer, pods)
    )
    if workloads:
        return SubjectAnswer(workloads)
    if pods or records:
        return SubjectAnswer([], _why_nothing_waits(subject, records, pods))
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


def _without_pods(explainer: Explainer, subject: _Subject, records: Sequence[Workload]) -> list[PendingWorkload]:
    """Return the rows about the subject's pods that do not exist. `records` are it and the workloads that it owns."""
    snapshot = explainer.snapshot
    refused = [failed for failed in explainer.failed_creates if failed.namespace == subject.namespace]
    rows = [workload_of_failed_create(explainer, failed) for failed in refused]
    rows += workloads_without_pods(explainer, subject.namespace)
    rows += [suspended(record) for record in records if record.kind == "CronJob" and record.suspended_pods]

    # A queue may hold the owner of the subject, and a ReplicaSet's row has the name of its Deployment.
    related = {record.known_as for record in records if record.missing or record.suspended_pods}
    for record in records:
        if record.suspended_pods:
            related.update(owner_chain(snapshot, record.namespace, record.owner))

    def is_about_subject(row: PendingWorkload) -> bool:
        reference = WorkloadRef(row.kind, row.subject.removeprefix(f"{subject.namespace}/"))
        record = owner_record(snapshot, subject.namespace, reference)
        owners = owner_chain(snapshot, subject.namespace, record.owner if record else None)
        return reference in related or is_among([reference, *owners], subject.name, subject.kind)

    return list(filter(is_about_subject, rows))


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
