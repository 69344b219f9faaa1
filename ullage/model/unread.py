"""Saying that the objects of some kinds are missing from a snapshot, and why."""

from collections.abc import Iterable, Iterator

from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState


def why_unread(snapshot: Snapshot, kinds: Iterable[str], namespace: str = "") -> Iterator[str]:
    """Yield a sentence for each kind whose objects in the namespace (by default, in the cluster) are not all known."""
    for kind in kinds:
        status = snapshot.sync_status(kind)
        if not status.covers(namespace):
            yield f"{kind} objects have not loaded" if status.state is SyncState.LOADING else status.problem
