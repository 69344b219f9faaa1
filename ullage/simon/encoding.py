"""Nodes and pods as manifests that Simon, and we, can read again."""

import msgspec

from ullage.model.encoding import Json, format_quantities, pod_spec_json, to_api_json
from ullage.model.node import Node
from ullage.simon.node_state import device_count
from ullage.simon.task import GPU_COUNT, GPU_KEY_PREFIX, GPU_MILLI, MILLI_PER_GPU, UNSCHEDULED_ANNOTATION, SimonTask

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def pod_document(task: SimonTask) -> Json:
    """The manifest that it came from, under its present name and ties; or else what is known of it."""
    pod = task.pod
    whole = msgspec.json.decode(task.document) if task.document else {"spec": pod_spec_json(pod.spec)}
    written = whole.get("metadata") or {}
    annotations = {
        k: v
        for k, v in (written.get("annotations") or {}).items()
        if not k.startswith((GPU_KEY_PREFIX, UNSCHEDULED_ANNOTATION, _LAST_APPLIED))
    }
    metadata: Json = {
        "name": pod.name,
        "namespace": pod.namespace,
        "labels": dict(pod.labels),
        "annotations": annotations | dict(pod.annotations),
    }
    if task.is_node_bound:  # So that it is known for one when it is read again.
        kind, name = pod.workload_ref
        metadata["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
        ]
    spec = whole["spec"] | {"nodeName": pod.node, "nodeSelector": dict(pod.spec.node_selector)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _filled(metadata), "spec": _filled(spec)}


def node_document(node: Node) -> Json:
    gpus = {GPU_COUNT: str(count), GPU_MILLI: str(count * MILLI_PER_GPU)} if (count := device_count(node)) else {}
    size = format_quantities(node.allocatable) | gpus
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": dict(node.labels)},
        "spec": _filled({"unschedulable": node.cordoned, "taints": to_api_json(node.taints)}),
        "status": {"allocatable": size, "capacity": dict(size)},
    }


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", {}, [])}
