"""Nodes and pods as manifests that Simon, and we, can read again."""

import msgspec

from ullage.model.encoding import Json, plain, quantities, spec_document
from ullage.model.node import Node
from ullage.simon.rooms import device_count
from ullage.simon.task import COUNT, MILLI, PREFIX, UNSCHEDULED, WHOLE, Task

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def pod_document(task: Task) -> Json:
    """The manifest that it came from, under its present name and ties; or else what is known of it."""
    pod = task.pod
    whole = msgspec.json.decode(task.document) if task.document else {"spec": spec_document(pod.spec)}
    written = whole.get("metadata") or {}
    annotations = {
        k: v
        for k, v in (written.get("annotations") or {}).items()
        if not k.startswith((PREFIX, UNSCHEDULED, _LAST_APPLIED))
    }
    metadata: Json = {
        "name": pod.name,
        "namespace": pod.namespace,
        "labels": dict(pod.labels),
        "annotations": annotations | dict(pod.annotations),
    }
    if task.is_resident:  # So that it is known for one when it is read again.
        kind, name = pod.maker
        metadata["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
        ]
    spec = whole["spec"] | {"nodeName": pod.node, "nodeSelector": dict(pod.spec.node_selector)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _filled(metadata), "spec": _filled(spec)}


def node_document(node: Node) -> Json:
    gpus = {COUNT: str(count), MILLI: str(count * WHOLE)} if (count := device_count(node)) else {}
    size = quantities(node.allocatable) | gpus
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": dict(node.labels)},
        "spec": _filled({"unschedulable": node.cordoned, "taints": plain(node.taints)}),
        "status": {"allocatable": size, "capacity": dict(size)},
    }


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", {}, [])}
