"""What a kind's feed says after each outcome of a list or a watch."""

from datetime import datetime

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.sources.kube.client import http_status


def status_when_synced(kind: Kind[Object], scope: str) -> SyncStatus:
    problem = f"{kind.resource} in {scope} only; the rest needs list and watch cluster-wide"
    return SyncStatus(SyncState.CURRENT, clock.now(), problem if scope else "", scope)


def status_after_error(
    error: UllageError, kind: Kind[Object], heard: datetime | None, scope: str, *, listed: bool
) -> SyncStatus:
    """`heard` is when the data was last current, if there is any. `listed` says that the last list succeeded."""
    status, now = http_status(error), clock.now()
    if status == 404 and kind.group and not listed:
        return SyncStatus(SyncState.ABSENT, now, f"{kind.resource} is not installed")
    if status == 403 and "cannot impersonate" not in str(error):
        anonymous = " (no credentials were sent)" if "system:anonymous" in str(error) else ""
        if listed:  # That list is still worth showing. The next one decides.
            return SyncStatus(SyncState.STALE, heard, f"forbidden: needs watch on {kind.resource}", scope)
        return SyncStatus(SyncState.FORBIDDEN, now, f"forbidden: needs list and watch on {kind.resource}{anonymous}")
    if heard:
        return SyncStatus(SyncState.STALE, heard, "catching up" if status in (404, 410) else str(error), scope)
    return SyncStatus(SyncState.FAILED, now, str(error))
