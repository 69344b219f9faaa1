"""What an answer could not take into account."""

from collections.abc import Iterable
from datetime import datetime

from ullage.model import wording
from ullage.model.feed import State
from ullage.model.record import Record
from ullage.model.snapshot import METRICS_INPUTS, Input, Snapshot


class Gap(Record, frozen=True):
    state: State
    text: str
    since: datetime | None = None


def why_no_usage(snapshot: Snapshot) -> str:
    return "; ".join(dict.fromkeys(filter(None, (snapshot.feed(source).problem for source in METRICS_INPUTS))))


def doubts_about_pods(snapshot: Snapshot) -> tuple[str, ...]:
    """Why a count of the pods may be off even where all may be read: they are stale, unreadable or not in the files."""
    scoped = snapshot.feed(Input.PODS).namespace and snapshot.feed(Input.PODS).state is State.CURRENT
    return () if scoped else tuple(gap.text for gap in gaps(snapshot, [Input.PODS]))


def gaps(snapshot: Snapshot, inputs: Iterable[Input]) -> list[Gap]:
    """One gap per cause: an outage that every kind shares is told once."""
    found: dict[str, Gap] = {}
    for source in inputs:
        feed = snapshot.feed(source)
        if feed.problem and feed.state is not State.ABSENT:
            moments = [moment for moment in (feed.since, getattr(found.get(feed.problem), "since", None)) if moment]
            # A kind that had nothing to lose must not hide that the others' figures are old.
            was_stale = feed.problem in found and found[feed.problem].state is State.STALE
            found[feed.problem] = Gap(
                State.STALE if was_stale else feed.state, feed.problem, min(moments, default=None)
            )
        if skipped := snapshot.skipped.get(source):
            key, reason = next(iter(skipped.items()))
            effect = ", so free room may be overstated" if source is Input.PODS else ""
            text = (
                f"{wording.count(len(skipped), f'unreadable {source}')} left out{effect}: {key.lstrip('/')}: {reason}"
            )
            found[text] = Gap(State.CURRENT, text)
    return list(found.values())
