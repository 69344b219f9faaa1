from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from tui.later import Later
from tui.settings import Columns, Layout
from ullage.headroom.groups import NO_ROOM, GroupRoom, Groups
from ullage.headroom.rooms import NodeRoom, Rooms
from ullage.model.feed import State
from ullage.model.limits import Recount
from ullage.model.quota import Quota
from ullage.model.snapshot import FIRST_INPUTS, METRICS_INPUTS, QUOTA_INPUTS, THROTTLE_INPUTS, Input, Snapshot
from ullage.quota.audit import QuotaAudit
from ullage.quota.refusals import Refused, refused_workloads
from ullage.quota.status import QuotaState, quota_states
from ullage.recording.replay import Recording
from ullage.sources.source import Source
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.cfs import CpuThrottling, cpu_throttling
from ullage.throttle.status import ThrottleState, throttle_states
from ullage.throttle.usage import ThrottleCounter
from ullage.triage.findings import Finding, findings
from ullage.triage.wait import Wait

if TYPE_CHECKING:
    from tui.diagnosis import Diagnosis

T = TypeVar("T")
_OVERRIDE_SECONDS = 5
"""How late an override's beginning or end may show."""
_PERIOD_SECONDS = 30
"""How often a dear answer is redone for the clock alone."""


class Stage:
    """A source, and what one scene of it leaves to the next, so that work follows the change and not the cluster."""

    def __init__(self, source: Source, layout: Layout | None = None) -> None:
        self.source = source
        self.columns: dict[str, Columns] = {str(table): own for table, own in (layout or {}).items()}
        self.rooms = Rooms()
        self.groups: dict[tuple[str, bool], Groups] = {}
        self.throttles = ThrottleCounter()
        self.quotas = source.assumptions.quota_counter()
        self.slow_audit: Later[QuotaAudit] = Later()
        self.diagnosis: Later[Diagnosis] = Later()
        self._answers: dict[str, tuple[Sequence[object], Any]] = {}

    def recall(self, name: str, inputs: Sequence[object], work: Callable[[], T]) -> T:
        """The last answer of that name, unless its inputs have changed."""
        known = self._answers.get(name)
        if known is None or known[0] != inputs:
            known = self._answers[name] = inputs, work()
        answer: T = known[1]
        return answer

    def scene(self, namespace: str | None, wake: Callable[[], None]) -> "Scene":
        return Scene(self, self.source, self.source.store.snapshot(), self.source.now(), namespace, wake)


@dataclass(frozen=True)
class Scene:
    """One snapshot and the answers about it. Each is worked out when a panel first asks, off the UI thread."""

    stage: Stage
    source: Source
    snapshot: Snapshot
    now: datetime
    namespace: str | None
    wake: Callable[[], None]
    """Asks for a new scene, from any thread."""

    @property
    def is_loading(self) -> bool:
        return any(self.snapshot.feed(kind).state is State.LOADING for kind in FIRST_INPUTS)

    @property
    def recording(self) -> Recording | None:
        return self.source if isinstance(self.source, Recording) else None

    def columns(self, table: str) -> Columns:
        return self.stage.columns.get(table.lower(), Columns())

    @cached_property
    def rooms(self) -> list[NodeRoom]:
        return self.stage.rooms(self.snapshot) if self.snapshot.feed(Input.NODES).has_data else []

    @cached_property
    def total(self) -> GroupRoom:
        return next(iter(self.groups(self.rooms)), NO_ROOM)

    def groups(self, rooms: list[NodeRoom], label: str = "") -> list[GroupRoom]:
        """Sums for all the rooms, or for a filtered part of them."""
        return self.stage.groups.setdefault((label, len(rooms) == len(self.rooms)), Groups(label))(rooms)

    @cached_property
    def throttles(self) -> list[ThrottleState]:
        snapshot, pods = self.snapshot, self.snapshot.feed(Input.PODS)
        clock = self.now.timestamp() // _OVERRIDE_SECONDS
        inputs = [
            *map(snapshot.index, THROTTLE_INPUTS),
            pods.has_data and (snapshot.unbound, pods),
            self.namespace,
            clock,
        ]
        return self.stage.recall("throttles", inputs, partial(throttle_states, snapshot, self.now, self.namespace))

    @cached_property
    def quotas(self) -> list[QuotaState]:
        inputs = [*map(self.snapshot.index, QUOTA_INPUTS), self.namespace]
        return self.stage.recall("quotas", inputs, partial(quota_states, self.snapshot, self.namespace))

    @cached_property
    def throttle_audit(self) -> ThrottleAudit:
        return ThrottleAudit(self.snapshot, self.now, self.source.assumptions.throttler, self.stage.throttles)

    @cached_property
    def quota_audit(self) -> QuotaAudit | None:
        """Calculators from outside may take minutes, so with those it is the last that was finished, if any."""
        count = partial(self.stage.quotas, self.snapshot, self.now)
        return (
            self.stage.slow_audit.ask(self.snapshot, count, self.wake)
            if self.source.assumptions.calculators
            else count()
        )

    def recount(self, quota: Quota) -> Recount:
        if self.quota_audit is None:
            return Recount(None, (self.stage.slow_audit.error or "still counting",))
        recount, counted = self.quota_audit.recount(quota), self.quota_audit.snapshot.pods
        # An older count would be flagged as disagreeing with a newer status.
        current = counted is self.snapshot.pods or (
            quota.namespace and counted.group(quota.namespace) is self.snapshot.pods.group(quota.namespace)
        )
        return recount if current else Recount(recount.used, (*recount.doubts, "counting again"))

    @cached_property
    def refused(self) -> list[Refused]:
        return [one for one in refused_workloads(self.snapshot, self.now) if self.shows(one.namespace)]

    @cached_property
    def cpu_throttling(self) -> list[CpuThrottling] | None:
        # A pod that has gone may linger for a period, as its last five minutes do.
        inputs = [self.snapshot.metrics, self.namespace, self._period, self.snapshot.feed(Input.PODS)]
        return self.stage.recall("cpu", inputs, partial(cpu_throttling, self.snapshot, self.namespace))

    @property
    def _period(self) -> float:
        return self.now.timestamp() // _PERIOD_SECONDS

    @cached_property
    def diagnosis(self) -> "Diagnosis | None":
        """The last that was finished, which may trail this snapshot a little."""
        snapshot, source, later = self.snapshot, self.source, self.stage.diagnosis
        if self.is_loading:
            return None

        def work() -> "Diagnosis":
            from tui.diagnosis import diagnose

            return diagnose(snapshot, self.now, source.assumptions, self.namespace)

        feeds = [feed for kind, feed in snapshot.feeds.items() if kind not in METRICS_INPUTS]
        inputs = [
            *map(id, snapshot.objects.values()),
            feeds,
            self.namespace,
            self._period,
        ]
        found = later.ask(self.stage.recall("diagnosis", inputs, lambda: [snapshot]), work, self.wake)
        if found and found.namespace != self.namespace:
            later.hurry()
            return None
        return found

    @property
    def waits(self) -> Sequence[Wait] | None:
        return self.diagnosis.waits if self.diagnosis else None

    @property
    def why_undiagnosed(self) -> tuple[str, str] | None:
        if self.diagnosis:
            return None
        error = self.stage.diagnosis.error
        return (f"? What waits is unknown: {error}", "warn") if error else ("Looking at what waits…", "dim")

    @cached_property
    def findings(self) -> list[Finding]:
        limits = self.throttles, self.quotas, self.cpu_throttling or ()
        work = partial(findings, self.snapshot, self.now, self.rooms, self.waits or (), *limits)
        return self.stage.recall("findings", [self.diagnosis, self._period, self.snapshot, *limits], work)

    def shows(self, namespace: str) -> bool:
        return not self.namespace or namespace == self.namespace

    def why_empty(self, inputs: tuple[Input, ...], otherwise: str) -> tuple[str, str]:
        """What to say in place of rows, and its tone: an error must never look like an empty cluster."""
        feeds = [self.snapshot.feed(source) for source in inputs]
        if any(feed.state is State.LOADING for feed in feeds):
            return "Loading…", "dim"
        if all(feed.state is State.ABSENT for feed in feeds):
            return f"{otherwise}: {feeds[0].problem}.", "dim"
        scope = self.namespace or next((feed.namespace for feed in feeds if feed.namespace), "")
        if blind := next((feed for feed in feeds if not feed.covers(scope)), None):
            return f"? Unknown: {blind.problem}", "warn"
        return f"{otherwise} in {scope}." if scope else f"{otherwise}.", "dim"
