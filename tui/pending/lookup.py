"""Finds the pod or workload that the argument of `ullage why` names."""

from ullage.errors import UllageError
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import POD, WORKLOAD_KINDS
from ullage.triage.explainer import Explainer
from ullage.triage.pending import group_pending_pods, waiting_pods, workload_of_failed_create
from ullage.triage.pending_workload import PendingWorkload

_KUBECTL_KINDS = ("pod", "po", "deployment", "deploy", "statefulset", "sts", "daemonset", "ds", "job")
"""kubectl users write `deploy/web`, so these words before the slash usually mean a kind and not a namespace."""


def namespace_of_subject(subject: str) -> str | None:
    """Return the namespace in `namespace/name`, or None for a bare name or `kind/name`."""
    prefix, _, _ = subject.rpartition("/")
    return prefix if prefix and prefix not in _KUBECTL_KINDS else None


def explain_subject(explainer: Explainer, subject: str, default_namespace: str) -> list[PendingWorkload]:
    """Explain the pod of this name, or else the pending and refused pods of the workload of this name.

    Raise UllageError if there is neither.
    """
    snapshot = explainer.snapshot
    prefix, _, name = subject.rpartition("/")
    is_kind = prefix in _KUBECTL_KINDS and prefix not in snapshot.pods.groups
    namespace = prefix if prefix and not is_kind else default_namespace
    if pod := snapshot.pods.get(namespace, name):
        return group_pending_pods(explainer, [pod])
    failures = [failure for failure in explainer.failed_creates if failure.key == f"{namespace}/{name}"]
    has_pods = any(pod.workload == name for pod in snapshot.pods.by_name(namespace))
    if not failures and not has_pods:
        raise UllageError(_why_no_pods(snapshot, namespace, name))
    refused = [workload_of_failed_create(explainer, failure) for failure in failures]
    waiting = (pod for pod in waiting_pods(snapshot, namespace) if pod.workload == name)
    return refused + group_pending_pods(explainer, waiting)


def _why_no_pods(snapshot: Snapshot, namespace: str, name: str) -> str:
    for kind in WORKLOAD_KINDS:
        if workload := snapshot.index(kind).get(namespace, name):
            if workload.paused:
                reason = "it is paused"
            elif workload.wanted:
                reason = "its controller has not created any yet"
            else:
                reason = "it wants none"
            return f"{workload.kind} {namespace}/{name} has no pods: {reason}"
    pods = snapshot.sync_status(POD)
    if not pods.covers(namespace):
        return pods.problem
    return f"there is no pod or workload {namespace}/{name}; `ullage why` without a name lists the pending ones"
