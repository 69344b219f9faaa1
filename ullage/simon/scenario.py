"""What a run starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.snapshot import Snapshot
from ullage.scheduling.daemons import daemon_pods
from ullage.scheduling.state import State
from ullage.simon.task import Task

MAX_PODS = 2_000_000


@dataclass(frozen=True)
class Work:
    tasks: Sequence[Task] = ()
    daemons: Sequence[Task] = ()
    """One for each DaemonSet."""


@dataclass(frozen=True)
class Scenario:
    nodes: Sequence[Node]
    cluster: Work
    apps: Sequence[Work] = ()
    new_workload: Sequence[Task] | None = None
    new_node: Node | None = None
    served: frozenset[str] = frozenset()
    """The nodes whose DaemonSet pods are among the tasks already."""
    surroundings: Snapshot = field(default_factory=Snapshot)
    """Namespaces, Services and storage, for the engine's rules. It has no nodes or pods."""


def daemon_tasks(daemons: Sequence[Task], nodes: Sequence[Node]) -> Iterator[Task]:
    state = State(Snapshot(), nodes)
    for daemon in daemons:
        for node, pod in daemon_pods(state, daemon.pod):
            yield replace(daemon, pod=replace(pod, name=f"{pod.name}-{suffix(f'{pod.key}/{node}', 0)}"))


def suffix(owner: str, number: int, digits: int = 5) -> str:
    """Looks random, as Simon's do, but is the same in every run and never the same for two replicas."""
    start = int.from_bytes(blake2b(owner.encode(), digest_size=8).digest())
    return f"{(start + number * 0x9E3779B1) % 16**digits:0{digits}x}"
