"""What a run starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

from msgspec.structs import replace

from ullage.model.node import Node
from ullage.model.placement import NodeAffinity, NodeTerm, NodeTerms
from ullage.model.selector import Requirement
from ullage.model.snapshot import Snapshot
from ullage.scheduling.attempt import attempt
from ullage.scheduling.columns import positions
from ullage.scheduling.profile import Profile
from ullage.scheduling.rules import selection, taints
from ullage.scheduling.state import State
from ullage.simon.task import Task

MAX_PODS, MAX_DEVICES = 2_000_000, 1024
_WHERE_DAEMONS_RUN = Profile((), (taints.taints, selection.affinity), ())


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


def daemon_pods(daemons: Sequence[Task], nodes: Sequence[Node]) -> Iterator[Task]:
    state = State(Snapshot(), nodes)
    for daemon in daemons:
        pod = daemon.pod
        for at in positions(attempt(state, pod, _WHERE_DAEMONS_RUN, scored=False).feasible):
            pin = NodeTerms((NodeTerm(match_fields=(Requirement("metadata.name", "In", (nodes[at].name,)),)),))
            spec = replace(pod.spec, affinity=replace(pod.spec.affinity, node_affinity=NodeAffinity(pin)))
            yield replace(daemon, pod=replace(pod, name=f"{pod.name}-{suffix(pod.key, at)}", spec=spec))


def suffix(owner: str, number: int, digits: int = 5) -> str:
    """Looks random, as Simon's do, but is the same in every run and never the same for two replicas."""
    start = int.from_bytes(blake2b(owner.encode(), digest_size=8).digest())
    return f"{(start + number * 0x9E3779B1) % 16**digits:0{digits}x}"
