"""What an answer could not take into account."""

from collections.abc import Iterable
from datetime import datetime

from ullage.model import wording
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.record import Record
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState


class IncompleteInput(Record, frozen=True):
    state: SyncState
    text: str
    since: datetime | None = None


def why_no_usage(snapshot: Snapshot) -> str:
    return "; ".join(dict.fromkeys(filter(None, (snapshot.sync_status(source).problem for source in METRICS_INPUTS))))


def why_pods_incomplete(snapshot: Snapshot) -> tuple[str, ...]:
    """Why a count of the pods may be off even where all may be read: they are stale, unreadable or not in the files."""
    scoped = snapshot.sync_status("Pod").namespace and snapshot.sync_status("Pod").state is SyncState.CURRENT
    return () if scoped else tuple(gap.text for gap in incomplete_inputs(snapshot, ["Pod"]))


def incomplete_inputs(snapshot: Snapshot, inputs: Iterable[str]) -> list[IncompleteInput]:
    """One gap per cause: an outage that every kind shares is told once."""
    found: dict[str, IncompleteInput] = {}
    for source in inputs:
        feed = snapshot.sync_status(source)
        if feed.problem and feed.state is not SyncState.ABSENT:
            moments = [moment for moment in (feed.since, getattr(found.get(feed.problem), "since", None)) if moment]
            # A kind that had nothing to lose must not hide that the others' figures are old.
            was_stale = feed.problem in found and found[feed.problem].state is SyncState.STALE
            found[feed.problem] = IncompleteInput(
                SyncState.STALE if was_stale else feed.state, feed.problem, min(moments, default=None)
            )
        if skipped := snapshot.skipped.get(source):
            key, reason = next(iter(skipped.items()))
            effect = ", so free room may be overstated" if source == "Pod" else ""
            text = f"{wording.pluralize(len(skipped), f'unreadable {source}')} left out{effect}: {key.lstrip('/')}: {reason}"  # noqa: E501
            found[text] = IncompleteInput(SyncState.CURRENT, text)
    return list(found.values())


# Names from the first release.
Gap = IncompleteInput
gaps = incomplete_inputs
