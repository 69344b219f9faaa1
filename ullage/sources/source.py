from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.assumptions import NO_ASSUMPTIONS
from ullage.model.kind import Kind
from ullage.model.metrics import GaugeSample, UsageHistory
from ullage.model.quota import Quota
from ullage.model.record import Object
from ullage.model.resources import CPU, MEMORY
from ullage.model.snapshot import Snapshot
from ullage.model.workload import Event
from ullage.sources.doctor.checks import DoctorCheck, check_snapshot
from ullage.sources.kinds import EVENT
from ullage.sources.store import Store

NodeSampler = Callable[[Iterable[str]], Sequence[str]]
ReclaimPools = tuple[Mapping[str, Mapping[float, float]], int]
"""For each chosen node, cores by time; and how many nodes there were to choose from."""


class Source(ABC):
    """Something that fills a store. Screens and commands can't tell one from another."""

    def __init__(self, name: str, address: str) -> None:
        self.name = name
        self.address = address
        self.namespace = "default"
        """Where an object that names none would go."""
        self.kubectl: tuple[str, ...] = ("kubectl",)
        """How a printed command begins, so that it reaches this cluster and no other."""
        self.writable = False
        self.moves = False
        """It changes as the real clock runs."""
        self.caveat = ""
        """What the user must be told about it as a whole."""
        self.store = Store()
        self.assumptions = NO_ASSUMPTIONS
        """Set it before `load` or `follow`."""

    @abstractmethod
    def load(self, inputs: Collection[str] | None = None) -> Snapshot:
        """Read at least these inputs, once."""

    @abstractmethod
    def follow(self) -> None:
        """Keep the store current in the background, until `stop`. Returns at once."""

    @abstractmethod
    def stop(self) -> None:
        """Returns at once."""

    def checkup(self) -> Iterator[DoctorCheck]:
        """May block."""
        return check_snapshot(self.load())

    def now(self) -> datetime:
        return clock.now()

    def last_heard(self) -> datetime | None:
        """When the cluster last showed that it is there. None where nothing is expected of it."""
        return None

    def notice(self) -> str:
        """What a login program that is waiting for the user has said."""
        return ""

    def pod_documents(self, namespace: str) -> Mapping[str, bytes]:
        """The namespace's whole pods as JSON, by name. May block."""
        return {}

    def events(self, namespace: str, subject: str) -> list[Event]:
        """Those about objects of that name. May block."""
        return [event for event in self.store.snapshot().index(EVENT).by_name(namespace) if event.subject == subject]

    def caelus_gauges(self, node: str) -> Sequence[GaugeSample]:
        """May block."""
        return []

    def log(self, namespace: str, pod: str, container: str, span: timedelta) -> Iterator[bytes]:
        """With timestamps. May block."""
        raise UllageError("only a live cluster has logs")

    def reclaim_pools(self, span: timedelta, step: int, choose: NodeSampler) -> ReclaimPools:
        """The size of Katalyst's reclaim pool, every `step` seconds. May block."""
        raise UllageError("there is no Prometheus")

    def require_writes(self) -> None:
        raise UllageError("only a live cluster can be written to; export the settings instead")

    def document(self, kind: Kind[Object], namespace: str, name: str) -> bytes:
        """The whole object, as it is now. May block."""
        raise UllageError("only a live cluster has whole objects")

    def patch(self, kind: Kind[Object], namespace: str, name: str, operations: bytes, *, dry_run: bool) -> None:
        """May block."""
        self.require_writes()

    def quota_history(self, quota: Quota) -> UsageHistory | None:
        """May block."""
        return None

    def history(self, node: str) -> UsageHistory | None:
        """The node's recent usage; by default, the readings that the store has seen. May block."""
        metrics = self.store.snapshot().metrics
        if metrics is None:
            return None
        readings = [*metrics.earlier, (metrics.taken, metrics.nodes)]
        series = {
            resource: [nodes[node].used.get(resource) if node in nodes else None for _, nodes in readings]
            for resource in (CPU, MEMORY)
        }
        return UsageHistory(metrics.source, metrics.taken - readings[0][0], series)
