from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ullage.model.metrics import METRICS_INPUTS
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncStatus
from ullage.registry import all_kinds, kinds_by_key

CONNECTION, OBJECTS, METRICS = "connection", "objects", "metrics"
_NONE_THERE = "There are taken to be none"

_WITHOUT_METRICS = "Usage is unknown; requested and free room are not affected"


class DoctorCheck(NamedTuple):
    area: str
    name: str
    state: str
    """`ok`, `partial`, `forbidden`, `absent` or `failed`."""
    detail: str = ""
    cost: str = ""

    @property
    def is_fault(self) -> bool:
        """What is not installed is none."""
        return self.state not in ("ok", "absent")


def checks_from_sync_statuses(feeds: Mapping[str, SyncStatus]) -> Iterator[DoctorCheck]:
    for source, feed in feeds.items():
        state = ("partial" if feed.problem else "ok") if feed.has_data else str(feed.state)
        area, name = (OBJECTS, kinds_by_key()[source].plural) if source in all_kinds() else (METRICS, str(source))
        cost = (
            ""
            if state == "ok"
            else _NONE_THERE
            if (area, state) == (OBJECTS, "absent")
            else (kinds_by_key()[source].if_missing if area == OBJECTS else _WITHOUT_METRICS)
        )
        yield DoctorCheck(area, name, state, feed.problem, cost)


def check_snapshot(snapshot: Snapshot) -> Iterator[DoctorCheck]:
    """For files, a recording or the demo: what they hold."""
    wanted = [*kinds_by_key(), *([snapshot.metrics.source] if snapshot.metrics else METRICS_INPUTS)]
    return checks_from_sync_statuses({source: snapshot.sync_status(source) for source in wanted})


# Names from the first release.
Check = DoctorCheck
