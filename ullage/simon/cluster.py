"""Copying a live cluster's nodes and pods into a Simon scenario."""

from collections.abc import Iterable

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.katalyst.kinds import CUSTOM_NODE_RESOURCE
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import OwnerReference
from ullage.model.snapshot import Snapshot
from ullage.model.unread import why_unread
from ullage.simon.scenario import SimonScenario, TaskSet
from ullage.simon.task import GPU_COUNT, GPU_MILLI, GPU_MODEL, MILLI_PER_GPU, SimonTask, task_from_pod
from ullage.sources.kinds import DAEMON_SET, NAMESPACE, NODE, POD, REPLICA_SET, SERVICE, STATEFUL_SET, STORAGE_KINDS

_KINDS_FOR_PLUGINS = (NAMESPACE, SERVICE, REPLICA_SET, STATEFUL_SET, CUSTOM_NODE_RESOURCE, *STORAGE_KINDS)
INPUTS = (NODE, POD, DAEMON_SET, *_KINDS_FOR_PLUGINS)
"""The kinds that a snapshot must have, for a complete copy."""

_NVIDIA_GPU = "nvidia.com/gpu"
_NVIDIA_MODEL_LABEL = "nvidia.com/gpu.product"


def scenario_from_snapshot(
    snapshot: Snapshot, notes: list[str], *, repack: bool = False, nvidia: bool = False
) -> SimonScenario:
    """Return the cluster as a scenario, and append to `notes` whatever had to be left out.

    Running pods stay on their nodes, unless `repack` asks to schedule them all again. With `nvidia`, the resource
    `nvidia.com/gpu` is translated into Simon's GPU keys, as whole GPUs.
    """
    if problem := next(why_unread(snapshot, (NODE, POD)), None):
        raise UllageError(f"a copy of the cluster needs every node and pod: {problem}")
    for problem in dict.fromkeys(why_unread(snapshot, INPUTS)):
        notes.append(f"not evaluated: {problem}")
    if snapshot.unbound:
        notes.append("pending pods are scheduled without checking quotas, scheduling gates or throttles")

    nodes = list(snapshot.nodes.values())
    pods = [pod for pod in snapshot.by_node if pod.node or not pod.deleted]
    if nvidia:
        nodes = [_node_with_simon_gpus(node) for node in nodes]
        pods = [_pod_with_simon_gpus(pod) for pod in pods]
    tasks = _tasks(pods, notes)
    if repack:
        tasks = [task.unbound() for task in tasks]
    return SimonScenario(
        nodes,
        TaskSet(tasks, daemons=_tasks(_daemonset_templates(snapshot), notes)),
        nodes_with_daemon_pods=frozenset(snapshot.nodes),
        other_objects=Snapshot({kind: snapshot.index(kind) for kind in _KINDS_FOR_PLUGINS}),
    )


def _daemonset_templates(snapshot: Snapshot) -> list[Pod]:
    templates = [daemonset.template for daemonset in snapshot.index(DAEMON_SET) if daemonset.template]
    return [replace(pod, owners=(OwnerReference("DaemonSet", pod.name, controller=True),)) for pod in templates]


def _tasks(pods: Iterable[Pod], notes: list[str]) -> list[SimonTask]:
    tasks = []
    for pod in pods:
        try:
            tasks.append(task_from_pod(replace(pod, nominated_node="")))
        except ValueError as error:
            notes.append(f"{pod.key} is left out: {error}")
    return tasks


def _node_with_simon_gpus(node: Node) -> Node:
    if GPU_COUNT in node.allocatable or not node.allocatable.get(_NVIDIA_GPU):
        return node
    allocatable = {**node.allocatable, GPU_COUNT: node.allocatable[_NVIDIA_GPU]}
    labels = {GPU_MODEL: node.labels.get(_NVIDIA_MODEL_LABEL, node.pool), **node.labels}
    return replace(node, allocatable=allocatable, labels=labels)


def _pod_with_simon_gpus(pod: Pod) -> Pod:
    if GPU_COUNT in pod.annotations or not pod.requests.get(_NVIDIA_GPU):
        return pod
    gpus = pod.requests[_NVIDIA_GPU] // UNIT
    return replace(pod, annotations={**pod.annotations, GPU_COUNT: str(gpus), GPU_MILLI: str(MILLI_PER_GPU)})
