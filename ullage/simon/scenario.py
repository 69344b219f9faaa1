"""What a run starts from."""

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


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[SimonTask] = ()
    daemons: Sequence[SimonTask] = ()
    """One for each DaemonSet."""


@dataclass(frozen=True)
class SimonScenario:
    nodes: Sequence[Node]
    cluster: TaskSet
    apps: Sequence[TaskSet] = ()
    new_workload: Sequence[SimonTask] | None = None
    new_node: Node | None = None
    nodes_with_daemon_pods: frozenset[str] = frozenset()
    """The nodes whose DaemonSet pods are among the tasks already."""
    other_objects: Snapshot = field(default_factory=Snapshot)
    """Namespaces, Services and storage, for the engine's rules. It has no nodes or pods."""


def daemon_tasks(daemons: Sequence[SimonTask], nodes: Sequence[Node]) -> Iterator[SimonTask]:
    state = ClusterState(Snapshot(), nodes)
    for daemon in daemons:
        for node, pod in daemonset_pods(state, daemon.pod):
            yield replace(daemon, pod=replace(pod, name=f"{pod.name}-{name_suffix(f'{pod.key}/{node}', 0)}"))


def name_suffix(owner: str, number: int, digits: int = 5) -> str:
    """Looks random, as Simon's do, but is the same in every run and never the same for two replicas."""
    start = int.from_bytes(blake2b(owner.encode(), digest_size=8).digest())
    return f"{(start + number * 0x9E3779B1) % 16**digits:0{digits}x}"


# Names from the first release.
Scenario = SimonScenario
Work = TaskSet
compat.keep_old_attributes(SimonScenario, served="nodes_with_daemon_pods", surroundings="other_objects")
