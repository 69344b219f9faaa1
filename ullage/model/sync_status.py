"""How far each input can be trusted."""

from datetime import datetime
from enum import StrEnum

from ullage import compat
from ullage.model.record import Record


class SyncState(StrEnum):
    LOADING = "loading"
    CURRENT = "current"
    STALE = "stale"
    """It was whole once, but changes no longer arrive."""
    FORBIDDEN = "forbidden"
    ABSENT = "absent"
    """Not installed, so there is nothing to know."""
    FAILED = "failed"


class SyncStatus(Record, frozen=True):
    state: SyncState
    since: datetime | None = None
    problem: str = ""
    """What is wrong or missing, and what would mend it. A current feed with a problem is partial."""
    namespace: str = ""
    """The only namespace that may be read, if the rest is forbidden."""
    expected: int | None = None
    """How many objects are coming, while they load."""

    @property
    def has_data(self) -> bool:
        return self.state in (SyncState.CURRENT, SyncState.STALE)

    def covers(self, namespace: str) -> bool:
        """Whether all that there is in the namespace is known. The empty one stands for the cluster."""
        return self.state is SyncState.ABSENT or (self.has_data and self.namespace in ("", namespace))

    @property
    def is_cluster_wide(self) -> bool:
        return self.has_data and not self.namespace


# Names from the first release.
Feed = SyncStatus
State = SyncState
compat.keep_old_attributes(SyncStatus, whole="is_cluster_wide")
