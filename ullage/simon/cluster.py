"""A copy of a live cluster as a scenario."""

from collections.abc import Iterator

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import Owner
from ullage.model.snapshot import STORAGE_INPUTS, Input, Snapshot
from ullage.simon.scenario import Scenario, Work
from ullage.simon.task import COUNT, MILLI, MODEL, WHOLE, Task, task_of
from ullage.triage.doubts import unread

_SURROUNDINGS = (
    Input.NAMESPACES,
    Input.SERVICES,
    Input.REPLICA_SETS,
    Input.STATEFUL_SETS,
    Input.KATALYST,
    *STORAGE_INPUTS,
)
INPUTS = (Input.NODES, Input.PODS, Input.DAEMON_SETS, *_SURROUNDINGS)
_NVIDIA = "nvidia.com/gpu"


def copy_of(snapshot: Snapshot, notes: list[str], *, repack: bool = False, nvidia: bool = False) -> Scenario:
    """Bound pods stay, unless `repack`. With `nvidia`, that resource counts as whole devices."""
    if blind := next(unread(snapshot, (Input.NODES, Input.PODS), ""), None):
        raise UllageError(f"a copy of the cluster needs every node and pod: {blind}")
    notes += [f"not evaluated: {text}" for text in dict.fromkeys(unread(snapshot, INPUTS, ""))]
    if snapshot.unbound:
        notes.append("pods that wait are placed without regard to quotas, gates and throttles")
    nodes = [_with_devices(node) if nvidia else node for node in snapshot.nodes.values()]
    pods = [_asking_for_devices(pod) if nvidia else pod for pod in snapshot.by_node if pod.node or not pod.deleted]
    tasks = [task.repacked() if repack else task for task in _tasks(pods, notes)]
    templates = [one.template for one in snapshot.index(Input.DAEMON_SETS) if one.template]
    daemons = [replace(pod, owners=(Owner("DaemonSet", pod.name, controller=True),)) for pod in templates]
    surroundings = Snapshot({kind: snapshot.index(kind) for kind in _SURROUNDINGS})
    return Scenario(
        nodes, Work(tasks, list(_tasks(daemons, notes))), served=frozenset(snapshot.nodes), surroundings=surroundings
    )


def _tasks(pods: list[Pod], notes: list[str]) -> Iterator[Task]:
    for pod in pods:
        try:
            yield task_of(replace(pod, nominated_node=""))
        except ValueError as error:
            notes.append(f"{pod.key} is left out: {error}")


def _with_devices(node: Node) -> Node:
    if COUNT in node.allocatable or not node.allocatable.get(_NVIDIA):
        return node
    model = {MODEL: node.labels.get(f"{_NVIDIA}.product", node.pool)}
    return replace(
        node, allocatable={**node.allocatable, COUNT: node.allocatable[_NVIDIA]}, labels={**model, **node.labels}
    )


def _asking_for_devices(pod: Pod) -> Pod:
    if COUNT in pod.annotations or not pod.requests.get(_NVIDIA):
        return pod
    return replace(pod, annotations={**pod.annotations, COUNT: str(pod.requests[_NVIDIA] // UNIT), MILLI: str(WHOLE)})
