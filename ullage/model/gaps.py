"""What an answer could not take into account."""

from collections.abc import Iterable
from datetime import datetime

from ullage.model import wording
from ullage.model.feed import State
from ullage.model.record import Record
from ullage.model.snapshot import Input, Snapshot


class Gap(Record, frozen=True):
    state: State
    text: str
    since: datetime | None = None


def gaps(snapshot: Snapshot, inputs: Iterable[Input]) -> list[Gap]:
    """One gap per cause: an outage that every kind shares is told once."""
    found: dict[str, Gap] = {}
    for source in inputs:
        feed = snapshot.feed(source)
        if feed.problem and feed.state is not State.ABSENT:
            found.setdefault(feed.problem, Gap(feed.state, feed.problem, feed.since))
        if skipped := snapshot.skipped.get(source):
            key, reason = next(iter(skipped.items()))
            effect = ", so free room may be overstated" if source is Input.PODS else ""
            text = (
                f"{wording.count(len(skipped), f'unreadable {source}')} left out{effect}: {key.lstrip('/')}: {reason}"
            )
            found[text] = Gap(State.CURRENT, text)
    return list(found.values())
