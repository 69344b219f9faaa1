"""How complete and how recent Ullage's copy of an input is. An input is a kind of object or a source of metrics."""

from datetime import datetime
from enum import StrEnum

from ullage import compat
from ullage.model.record import Record


class SyncState(StrEnum):
    """Whether an input has been read, and if not, why."""

    LOADING = "loading"
    CURRENT = "current"
    STALE = "stale"
    """The input was read completely once, but changes no longer arrive."""
    FORBIDDEN = "forbidden"
    ABSENT = "absent"
    """The input is not installed in the cluster, so there is nothing to read."""
    FAILED = "failed"


class SyncStatus(Record, frozen=True):
    """The state of one input, with the details that a user needs when it is not current."""

    state: SyncState
    since: datetime | None = None
    problem: str = ""
    """What is wrong or missing, and how to fix it. A current input that has a problem is incomplete."""
    namespace: str = ""
    """The only namespace that could be read, if the others are forbidden."""
    expected: int | None = None
    """The total number of objects, while they are still loading."""
    dumped_namespaces: tuple[str, ...] | None = None
    """If a dump left out some namespaces, those that it holds."""

    @property
    def has_data(self) -> bool:
        return self.state in (SyncState.CURRENT, SyncState.STALE)

    def covers(self, namespace: str) -> bool:
        """Return whether every object in the namespace is known. Pass the empty string to ask about the cluster."""
        if self.dumped_namespaces is not None:
            return namespace in self.dumped_namespaces
        return self.state is SyncState.ABSENT or (self.has_data and self.namespace in ("", namespace))

    @property
    def is_cluster_wide(self) -> bool:
        """Whether the objects of all namespaces have been read."""
        return self.has_data and not self.namespace and self.dumped_namespaces is None


# Names from the first release.
Feed = SyncStatus
State = SyncState
compat.keep_old_attributes(SyncStatus, whole="is_cluster_wide")
