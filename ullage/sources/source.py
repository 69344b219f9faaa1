from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from datetime import datetime

from ullage.model import clock
from ullage.model.metrics import History
from ullage.model.quota import Quota
from ullage.model.resources import CPU, MEMORY
from ullage.model.snapshot import Input, Snapshot
from ullage.model.workload import Event
from ullage.sources.store import Store
from ullage.triage.assumptions import NO_ASSUMPTIONS


class Source(ABC):
    """Something that fills a store. Screens and commands can't tell one from another."""

    def __init__(self, name: str, address: str) -> None:
        self.name = name
        self.address = address
        self.namespace = "default"
        """Where an object that names none would go."""
        self.kubectl: tuple[str, ...] = ("kubectl",)
        """How a printed command begins, so that it reaches this cluster and no other."""
        self.store = Store()
        self.assumptions = NO_ASSUMPTIONS
        """Set it before `load` or `follow`."""

    @abstractmethod
    def load(self, inputs: Collection[Input] = tuple(Input)) -> Snapshot:
        """Read at least these inputs, once."""

    @abstractmethod
    def follow(self) -> None:
        """Keep the store current in the background, until `stop`. Returns at once."""

    @abstractmethod
    def stop(self) -> None:
        """Returns at once."""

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
        return [
            event for event in self.store.snapshot().index(Input.EVENTS).by_name(namespace) if event.subject == subject
        ]

    def quota_history(self, quota: Quota) -> History | None:
        """May block."""
        return None

    def history(self, node: str) -> History | None:
        """The node's recent usage; by default, the readings that the store has seen. May block."""
        metrics = self.store.snapshot().metrics
        if metrics is None:
            return None
        readings = [*metrics.earlier, (metrics.taken, metrics.nodes)]
        series = {
            resource: [nodes[node].used.get(resource) if node in nodes else None for _, nodes in readings]
            for resource in (CPU, MEMORY)
        }
        return History(metrics.source, metrics.taken - readings[0][0], series)
