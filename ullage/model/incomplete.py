"""Reports the inputs that are missing from a snapshot or out of date, so that an answer can say what it lacked."""

from collections.abc import Iterable
from datetime import datetime

from ullage.model.metrics import METRICS_INPUTS
from ullage.model.record import Record
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus


class IncompleteInput(Record, frozen=True):
    """One reason why a snapshot is incomplete, such as a forbidden kind or a lost connection."""

    state: SyncState
    text: str
    """The message for the user."""
    since: datetime | None = None


def incomplete_inputs(snapshot: Snapshot, inputs: Iterable[str]) -> list[IncompleteInput]:
    """Return what is wrong with the given kinds and sources of metrics.

    Each cause is reported once, even if it affects several inputs, as an outage does.
    """
    by_text: dict[str, IncompleteInput] = {}
    for source in inputs:
        status = snapshot.sync_status(source)
        if status.problem and status.state is not SyncState.ABSENT:
            by_text[status.problem] = _merge(status, by_text.get(status.problem))
        if snapshot.skipped.get(source):
            text = _describe_unreadable_objects(snapshot, source)
            by_text[text] = IncompleteInput(SyncState.CURRENT, text)
    return list(by_text.values())


def why_no_usage(snapshot: Snapshot) -> str:
    """Return the problems of all sources of metrics as one message, which is empty if there are none."""
    problems = [snapshot.sync_status(source).problem for source in METRICS_INPUTS]
    return "; ".join(problem for problem in dict.fromkeys(problems) if problem)


def why_pods_incomplete(snapshot: Snapshot) -> tuple[str, ...]:
    """Return the reasons why a count of pods may be wrong: pods are stale, unreadable or missing from the files.

    Being limited to one namespace is not among the reasons. Callers check that with `SyncStatus.covers`.
    """
    status = snapshot.sync_status("Pod")
    if status.namespace and status.state is SyncState.CURRENT:
        return ()
    return tuple(incomplete.text for incomplete in incomplete_inputs(snapshot, ["Pod"]))


def _merge(status: SyncStatus, same_cause: IncompleteInput | None) -> IncompleteInput:
    """Return the report of an input's problem, combined with an earlier report of the same problem."""
    if same_cause is None:
        return IncompleteInput(status.state, status.problem, status.since)
    # A kind that never loaded must not hide that the figures of the other kinds are old.
    state = SyncState.STALE if same_cause.state is SyncState.STALE else status.state
    start_times = [time for time in (status.since, same_cause.since) if time]
    return IncompleteInput(state, status.problem, min(start_times, default=None))


def _describe_unreadable_objects(snapshot: Snapshot, kind: str) -> str:
    """Return how many objects of a kind could not be decoded, with the first as an example."""
    reasons = snapshot.skipped[kind]
    key, reason = next(iter(reasons.items()))
    objects = f"1 unreadable {kind}" if len(reasons) == 1 else f"{len(reasons):,} unreadable {kind} objects"
    effect = ", so free room may be overstated" if kind == "Pod" else ""
    return f"{objects} left out{effect}: {key.lstrip('/')}: {reason}"


# Names from the first release.
Gap = IncompleteInput
gaps = incomplete_inputs
