"""Turning simulated nodes and pods back into manifests that both Simon and Ullage can read."""

import msgspec

from ullage.model.encoding import Json, format_quantities, pod_spec_json, to_api_json
from ullage.model.node import Node
from ullage.simon.node_state import device_count
from ullage.simon.task import GPU_COUNT, GPU_KEY_PREFIX, GPU_MILLI, MILLI_PER_GPU, UNSCHEDULED_ANNOTATION, SimonTask

_STALE_ANNOTATION_PREFIXES = (
    GPU_KEY_PREFIX,
    UNSCHEDULED_ANNOTATION,
    "kubectl.kubernetes.io/last-applied-configuration",
)
"""These are not copied from a task's original manifest, since the simulation may have changed what they describe."""


def pod_document(task: SimonTask) -> Json:
    """Return the task as a Pod manifest.

    If the task was read from a manifest, this is that manifest with the task's current name, node and annotations.
    """
    pod = task.pod
    original = msgspec.json.decode(task.document) if task.document else {"spec": pod_spec_json(pod.spec)}
    original_metadata = original.get("metadata") or {}
    original_annotations = original_metadata.get("annotations") or {}
    kept = {key: value for key, value in original_annotations.items() if not key.startswith(_STALE_ANNOTATION_PREFIXES)}
    metadata: Json = {
        "name": pod.name,
        "namespace": pod.namespace,
        "labels": dict(pod.labels),
        "annotations": kept | dict(pod.annotations),
    }
    if task.is_node_bound:  # Without its owner, it would be read back as a pod that can move.
        kind, name = pod.workload_ref
        metadata["ownerReferences"] = [
            {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
        ]
    spec = original["spec"] | {"nodeName": pod.node, "nodeSelector": dict(pod.spec.node_selector)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _without_empty(metadata), "spec": _without_empty(spec)}


def node_document(node: Node) -> Json:
    """Return the node as a Node manifest."""
    allocatable = format_quantities(node.allocatable)
    if gpus := device_count(node):
        allocatable |= {GPU_COUNT: str(gpus), GPU_MILLI: str(gpus * MILLI_PER_GPU)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": dict(node.labels)},
        "spec": _without_empty({"unschedulable": node.cordoned, "taints": to_api_json(node.taints)}),
        "status": {"allocatable": allocatable, "capacity": dict(allocatable)},
    }


def _without_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", {}, [])}
