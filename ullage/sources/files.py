"""Objects from files, folders or standard input, in place of a cluster."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from ullage.model import clock
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.registry import kinds_by_key
from ullage.sources.kinds import NODE, POD
from ullage.sources.objects import read_objects
from ullage.sources.source import Source
from ullage.sources.statuses import write_statuses

_BY_NAME = {name.lower(): kind for name, kind in kinds_by_key().items()}


class Files(Source):
    """Reads everything when it is made. An object given twice counts once: the later one wins."""

    def __init__(self, paths: Sequence[str], at: datetime | None = None) -> None:
        names = ["standard input" if path == "-" else path for path in paths]
        super().__init__(Path(names[0]).name if len(names) == 1 else f"{len(names)} paths", ", ".join(names))
        self._at = at or clock.now()
        self._documents: dict[str, dict[str, memoryview]] = defaultdict(dict)
        for found in read_objects(paths):
            kind = _BY_NAME.get(found.kind.lower())
            if kind and found.group in (None, kind.group):
                with found.error_context():
                    record = kind.decode(found.document)
                self.store.put(kind, [record])
                if kind == POD:
                    self._documents[record.namespace][record.name] = memoryview(found.document)
        snapshot = self.store.snapshot()
        for name, kind in kinds_by_key().items():
            absent = SyncStatus(SyncState.ABSENT, problem=f"the files hold no {kind.plural}")
            self.store.set_sync_status(
                name, SyncStatus(SyncState.CURRENT) if snapshot.index(name) or name == NODE else absent
            )
        self.store.set_sync_status(POD, SyncStatus(SyncState.CURRENT, problem=_doubt_about_pods(snapshot)))
        for source in METRICS_INPUTS:
            self.store.set_sync_status(source, SyncStatus(SyncState.ABSENT, problem="files hold no metrics"))

    def load(self, inputs: Collection[str] | None = None) -> Snapshot:
        """A throttle or quota without a status gets the one that its controller would write."""
        write_statuses(self.store, self._at, self.assumptions)
        return self.store.snapshot()

    def follow(self) -> None:
        threading.Thread(target=self.load, daemon=True).start()

    def stop(self) -> None:
        """Files don't move, so there is nothing to stop."""

    def now(self) -> datetime:
        return self._at

    def pod_documents(self, namespace: str) -> Mapping[str, bytes]:
        return {name: bytes(document) for name, document in self._documents[namespace].items()}


def _doubt_about_pods(snapshot: Snapshot) -> str:
    """Nothing in a file says that it has every pod, but a dump from a real cluster spans namespaces."""
    if not snapshot.pods:
        return "the files hold no pods, so all sums of pods are zero"
    if snapshot.nodes and len(snapshot.pods.groups) == 1 and all(pod.uid for pod in snapshot.pods):
        return (
            f"the files hold the pods of {next(iter(snapshot.pods.groups))} alone; without -A, free room is overstated"
        )
    return ""
