"""The objects that own the demo's pods, and the events that they collect."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from ullage.demo.fleet import Manifest
from ullage.demo.workloads import DemoWorkload, pod_spec
from ullage.model.pod import Pod
from ullage.model.record import Condition

_MARKS = {"data": {"meta.helm.sh/release-name": "data"}, "payments": {"argocd.argoproj.io/tracking-id": "payments"}}


def owner_manifests(
    workload: DemoWorkload, revision: str, pods: Sequence[Pod], failure: Condition | None
) -> Iterator[Manifest]:
    labels, wanted = {"app": workload.name}, workload.replicas if failure else len(pods)
    template = {"metadata": {"labels": labels}, "spec": pod_spec(workload)}
    spec = {"replicas": wanted, "parallelism": wanted, "selector": {"matchLabels": labels}, "template": template}
    ready = sum(pod.phase == "Running" for pod in pods)
    status = {"replicas": len(pods), "active": len(pods), "readyReplicas": ready, "ready": ready}
    metadata: Manifest = {
        "namespace": workload.namespace,
        "name": workload.name,
        "annotations": _MARKS.get(workload.namespace, {}),
    }
    if workload.kind in ("Deployment", "StatefulSet", "Job"):
        yield {"kind": workload.kind, "metadata": metadata, "spec": spec, "status": status}
    if workload.kind == "Deployment":
        owner = {"kind": workload.kind, "name": workload.name, "controller": True}
        metadata = {**metadata, "name": f"{workload.name}-{revision}", "ownerReferences": [owner]}
        conditions = [failure] if failure else []
        yield {"kind": "ReplicaSet", "metadata": metadata, "spec": spec, "status": {**status, "conditions": conditions}}


def event_manifests(pod: Pod, message: str, now: datetime) -> Iterator[Manifest]:
    told = [("Warning", "FailedScheduling", pod.spec.scheduler, message, 40)]
    if "Insufficient" in message:
        full = "pod didn't trigger scale-up: 1 max node group size reached"
        told.append(("Normal", "NotTriggerScaleUp", "cluster-autoscaler", full, 25))
    for kind, reason, component, text, seconds in told:
        yield {
            "kind": "Event",
            "metadata": {"namespace": pod.namespace, "name": f"{pod.workload}.{reason}"},
            "involvedObject": {"kind": "Pod", "name": pod.name},
            "source": {"component": component},
            "type": kind,
            "reason": reason,
            "message": text,
            "lastTimestamp": now - timedelta(seconds=seconds),
        }
