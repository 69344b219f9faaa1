"""A copy of a live cluster as a scenario."""

from collections.abc import Iterator

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.katalyst.kinds import CUSTOM_NODE_RESOURCE
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import OwnerReference
from ullage.model.snapshot import Snapshot
from ullage.simon.scenario import SimonScenario, TaskSet
from ullage.simon.task import GPU_COUNT, GPU_MILLI, GPU_MODEL, MILLI_PER_GPU, SimonTask, task_from_pod
from ullage.sources.kinds import DAEMON_SET, NAMESPACE, NODE, POD, REPLICA_SET, SERVICE, STATEFUL_SET, STORAGE_KINDS
from ullage.triage.not_evaluated import unread

_SURROUNDINGS = (
    NAMESPACE,
    SERVICE,
    REPLICA_SET,
    STATEFUL_SET,
    CUSTOM_NODE_RESOURCE,
    *STORAGE_KINDS,
)
INPUTS = (NODE, POD, DAEMON_SET, *_SURROUNDINGS)
_NVIDIA = "nvidia.com/gpu"


def scenario_from_snapshot(
    snapshot: Snapshot, notes: list[str], *, repack: bool = False, nvidia: bool = False
) -> SimonScenario:
    """Bound pods stay, unless `repack`. With `nvidia`, that resource counts as whole devices."""
    if blind := next(unread(snapshot, (NODE, POD), ""), None):
        raise UllageError(f"a copy of the cluster needs every node and pod: {blind}")
    notes += [f"not evaluated: {text}" for text in dict.fromkeys(unread(snapshot, INPUTS, ""))]
    if snapshot.unbound:
        notes.append("pods that wait are placed without regard to quotas, gates and throttles")
    nodes = [_with_devices(node) if nvidia else node for node in snapshot.nodes.values()]
    pods = [_asking_for_devices(pod) if nvidia else pod for pod in snapshot.by_node if pod.node or not pod.deleted]
    tasks = [task.repacked() if repack else task for task in _tasks(pods, notes)]
    templates = [one.template for one in snapshot.index(DAEMON_SET) if one.template]
    daemons = [replace(pod, owners=(OwnerReference("DaemonSet", pod.name, controller=True),)) for pod in templates]
    surroundings = Snapshot({kind: snapshot.index(kind) for kind in _SURROUNDINGS})
    return SimonScenario(
        nodes,
        TaskSet(tasks, list(_tasks(daemons, notes))),
        nodes_with_daemon_pods=frozenset(snapshot.nodes),
        other_objects=surroundings,
    )


def _tasks(pods: list[Pod], notes: list[str]) -> Iterator[SimonTask]:
    for pod in pods:
        try:
            yield task_from_pod(replace(pod, nominated_node=""))
        except ValueError as error:
            notes.append(f"{pod.key} is left out: {error}")


def _with_devices(node: Node) -> Node:
    if GPU_COUNT in node.allocatable or not node.allocatable.get(_NVIDIA):
        return node
    model = {GPU_MODEL: node.labels.get(f"{_NVIDIA}.product", node.pool)}
    return replace(
        node, allocatable={**node.allocatable, GPU_COUNT: node.allocatable[_NVIDIA]}, labels={**model, **node.labels}
    )


def _asking_for_devices(pod: Pod) -> Pod:
    if GPU_COUNT in pod.annotations or not pod.requests.get(_NVIDIA):
        return pod
    return replace(
        pod,
        annotations={**pod.annotations, GPU_COUNT: str(pod.requests[_NVIDIA] // UNIT), GPU_MILLI: str(MILLI_PER_GPU)},
    )
