"""The input of a simulation: the nodes, and the pods to schedule on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

from msgspec.structs import replace

from ullage import compat
from ullage.model.node import Node
from ullage.model.snapshot import Snapshot
from ullage.scheduling.daemonsets import daemonset_pods
from ullage.scheduling.state import ClusterState
from ullage.simon.task import SimonTask

MAX_PODS = 2_000_000
"""The most pods that one input may make, so that a mistyped ratio cannot use up all memory."""
_SUFFIX_STEP = 0x9E3779B1
"""This is odd, so stepping by it gives every possible suffix once before any repeats."""


@dataclass(frozen=True)
class TaskSet:
    """The pods of a cluster or of one application."""

    tasks: Sequence[SimonTask] = ()
    daemons: Sequence[SimonTask] = ()
    """A template for each DaemonSet. A run makes a pod from it for each node."""


@dataclass(frozen=True)
class SimonScenario:
    """A cluster and the workloads to run on it."""

    nodes: Sequence[Node]
    cluster: TaskSet
    """The cluster's own pods, which are scheduled first."""
    apps: Sequence[TaskSet] = ()
    """The applications, which are deployed last, in this order."""
    new_workload: Sequence[SimonTask] | None = None
    """If set, these replace the cluster's pods as the source of typical pods and copies, after the first phase."""
    new_node: Node | None = None
    """The node to add copies of, if the pods do not all fit."""
    nodes_with_daemon_pods: frozenset[str] = frozenset()
    """The names of the nodes whose DaemonSet pods are already among the cluster's tasks."""
    other_objects: Snapshot = field(default_factory=Snapshot)
    """The Namespaces, Services and storage objects that scheduler plugins read. It holds no nodes or pods."""


def daemon_tasks(daemons: Sequence[SimonTask], nodes: Sequence[Node]) -> Iterator[SimonTask]:
    """Yield a task for each DaemonSet template on each of the nodes that it allows."""
    state = ClusterState(Snapshot(), nodes)
    for daemon in daemons:
        for node_name, pod in daemonset_pods(state, daemon.pod):
            suffix = name_suffix(f"{pod.key}/{node_name}", 0)
            yield replace(daemon, pod=replace(pod, name=f"{pod.name}-{suffix}"))


def name_suffix(owner: str, replica: int, digits: int = 5) -> str:
    """Return the suffix of a generated pod name.

    It looks random, as Simon's do, but it is the same in every run, and different for each replica of one owner.
    """
    start = int.from_bytes(blake2b(owner.encode(), digest_size=8).digest())
    return f"{(start + replica * _SUFFIX_STEP) % 16**digits:0{digits}x}"


# Names from the first release.
Scenario = SimonScenario
Work = TaskSet
compat.keep_old_attributes(SimonScenario, served="nodes_with_daemon_pods", surroundings="other_objects")
