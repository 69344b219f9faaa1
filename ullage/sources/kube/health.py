"""What a kind's feed says after each outcome of a list or a watch."""

from datetime import datetime

from ullage.errors import UllageError
from ullage.model import clock
from ullage.model.feed import Feed, State
from ullage.sources.kinds import Kind
from ullage.sources.kube.client import status_of


def feed_while_current(kind: Kind, scope: str) -> Feed:
    problem = f"{kind.resource} in {scope} only; the rest needs list and watch cluster-wide"
    return Feed(State.CURRENT, clock.now(), problem if scope else "", scope)


def feed_after(error: UllageError, kind: Kind, heard: datetime | None, scope: str, *, listed: bool) -> Feed:
    """`heard` is when the data was last current, if there is any. `listed` says that the last list succeeded."""
    status, now = status_of(error), clock.now()
    if status == 404 and kind.group and not listed:
        return Feed(State.ABSENT, now, f"{kind.resource} is not installed")
    if status == 403 and "cannot impersonate" not in str(error):
        anonymous = " (no credentials were sent)" if "system:anonymous" in str(error) else ""
        if listed:  # That list is still worth showing. The next one decides.
            return Feed(State.STALE, heard, f"forbidden: needs watch on {kind.resource}", scope)
        return Feed(State.FORBIDDEN, now, f"forbidden: needs list and watch on {kind.resource}{anonymous}")
    if heard:
        return Feed(State.STALE, heard, "catching up" if status in (404, 410) else str(error), scope)
    return Feed(State.FAILED, now, str(error))
