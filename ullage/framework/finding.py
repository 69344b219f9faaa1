"""Something that needs an operator's attention, and what a feature gets to look for such things."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from typing import Any, ParamSpec, TypeVar

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot

P = ParamSpec("P")
T = TypeVar("T")


class Severity(IntEnum):
    """How urgent a finding is. The more urgent sorts first."""

    CRITICAL = 0
    WARNING = 1


@dataclass(frozen=True)
class Finding:
    """One cause that needs attention: a row of `ullage triage` and of the Overview."""

    severity: Severity
    subject: str
    """The name of the object concerned."""
    summary: str
    evidence: Sequence[object]
    """The records or pending workloads that it is about: at least one. The console opens the first."""
    since: datetime | None = None
    since_at_least: bool = False
    """True if nothing records when it began, and `since` is only the latest time that it can have begun."""
    pods_affected: int = 0


@dataclass(frozen=True)
class FindingContext:
    """What a feature's `findings` function is given."""

    snapshot: Snapshot
    now: datetime
    namespace: str | None = None
    """If set, leave out objects of other namespaces."""
    known_blockers: Container[tuple[str, str]] = ()
    """The kinds and keys of objects that already appear in the finding about the pods that they stop."""
    precomputed: Mapping[Callable[..., Any], Any] = field(default_factory=dict)
    """Results that the console keeps up to date anyway, by the function that would compute them."""

    def compute(self, function: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
        """Return the function's precomputed result if there is one, and otherwise call it."""
        result: T = self.precomputed[function] if function in self.precomputed else function(*args, **keywords)
        return result


def newest_start(pods: Iterable[Pod]) -> datetime | None:
    """Return when the newest pod arrived. A sum of requests has been at least this high since then."""
    return max((moment for pod in pods if (moment := pod.started or pod.created)), default=None)
