"""Builders for objects as a running cluster reports them, with times, owners, conditions and events."""

from datetime import timedelta

from tests.manifests import NOW, manifest, pod, snapshot_of, workload
from ullage.triage.explainer import Explainer
from ullage.triage.findings import findings
from ullage.triage.pending import pending_workloads

AT_NOW = "--at", NOW.isoformat()


def ago(minutes):
    return (NOW - timedelta(minutes=minutes)).isoformat()


def created(document, minutes=30, owner=None):
    """Return the object with an age and a UID. `owner` is its controller, as `Kind/name`."""
    metadata = document["metadata"] | {"creationTimestamp": ago(minutes), "uid": f"uid-{document['metadata']['name']}"}
    if owner:
        kind, name = owner.split("/")
        metadata["ownerReferences"] = [{"kind": kind, "name": name, "controller": True, "uid": f"uid-{name}"}]
    return document | {"metadata": metadata}


def condition(kind, status, reason="", message="", minutes=20):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": ago(minutes)}


def event(subject, reason, message, reporter="kubelet", minutes=1, event_type="Warning", **reference):
    """Return an event about `subject`, which is `Kind/namespace/name`."""
    kind, namespace, name = subject.split("/")
    return manifest(
        "Event",
        f"{namespace}/{name}.{reason.lower()}.{minutes}",
        involvedObject={"kind": kind, "namespace": namespace, "name": name, **reference},
        type=event_type,
        reason=reason,
        message=message,
        source={"component": reporter},
        lastTimestamp=ago(minutes),
    )


def starting_pod(key, reason="ContainerCreating", minutes=30):
    """Return a pod on the node `n` whose container waits."""
    statuses = [{"name": "app", "state": {"waiting": {"reason": reason}}}]
    return created(pod(key, "n", cpu="0", status={"phase": "Pending", "containerStatuses": statuses}), minutes)


def job(key, pods=2, labels=None, *, suspend=False, status=None, **pod_options):
    document = workload("Job", key, pods, **pod_options)
    document["metadata"]["labels"] = labels or {}
    document["spec"]["suspend"] = suspend
    return document | {"status": status or {}}


def triage(*documents):
    """Return the findings about the objects, each as `severity subject: summary`."""
    snapshot = snapshot_of(*documents)
    results = findings(snapshot, NOW, pending_workloads(Explainer(snapshot, NOW)))
    return [f"{finding.severity.name.lower()} {finding.subject}: {finding.summary}" for finding in results]
