from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from tui.settings import ColumnsByTable, ColumnSettings
from tui.shell.tasks import BackgroundTask
from ullage.headroom.groups import NO_ROOM, GroupRoom, GroupRoomCache
from ullage.headroom.rooms import NodeRoom, NodeRoomCache
from ullage.model.limits import Recount
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.quota import Quota
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState
from ullage.quota.audit import QuotaAudit, quota_counter
from ullage.quota.failed_creates import FailedCreate, failed_creates
from ullage.quota.kinds import QUOTA_KINDS
from ullage.quota.status import QuotaState, quota_states
from ullage.recording.replay import Recording
from ullage.registry import first_kinds
from ullage.sources.kinds import NODE, POD
from ullage.sources.source import Source
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.cfs import CpuThrottling, cpu_throttling
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.status import ThrottleState, throttle_states
from ullage.throttle.usage import ThrottleCounter
from ullage.triage.findings import Finding, findings
from ullage.triage.pending_workload import PendingWorkload

if TYPE_CHECKING:
    from tui.pending.diagnosis import PendingDiagnosis

T = TypeVar("T")
_OVERRIDE_SECONDS = 5
"""How late an override's beginning or end may show."""
_PERIOD_SECONDS = 30
"""How often a dear answer is redone for the clock alone."""


class Session:
    """A source, and what one scene of it leaves to the next, so that work follows the change and not the cluster."""

    def __init__(self, source: Source, layout: ColumnsByTable | None = None) -> None:
        self.source = source
        self.columns: dict[str, ColumnSettings] = {str(table): own for table, own in (layout or {}).items()}
        self.rooms = NodeRoomCache()
        self.groups: dict[tuple[str, bool], GroupRoomCache] = {}
        self.throttles = ThrottleCounter()
        self.quotas = quota_counter(source.assumptions)
        self.slow_audit: BackgroundTask[QuotaAudit] = BackgroundTask()
        self.diagnosis: BackgroundTask[PendingDiagnosis] = BackgroundTask()
        self._answers: dict[str, tuple[Sequence[object], Any]] = {}

    def memoize(self, name: str, inputs: Sequence[object], work: Callable[[], T]) -> T:
        """The last answer of that name, unless its inputs have changed."""
        known = self._answers.get(name)
        if known is None or known[0] != inputs:
            known = self._answers[name] = inputs, work()
        answer: T = known[1]
        return answer

    def scene(self, namespace: str | None, wake: Callable[[], None]) -> "ViewContext":
        return ViewContext(self, self.source, self.source.store.snapshot(), self.source.now(), namespace, wake)


@dataclass(frozen=True)
class ViewContext:
    """One snapshot and the answers about it. Each is worked out when a panel first asks, off the UI thread."""

    session: Session
    source: Source
    snapshot: Snapshot
    now: datetime
    namespace: str | None
    request_refresh: Callable[[], None]
    """Asks for a new scene, from any thread."""

    @property
    def is_loading(self) -> bool:
        return any(self.snapshot.sync_status(kind).state is SyncState.LOADING for kind in first_kinds())

    @property
    def recording(self) -> Recording | None:
        return self.source if isinstance(self.source, Recording) else None

    def columns(self, table: str) -> ColumnSettings:
        return self.session.columns.get(table.lower(), ColumnSettings())

    @cached_property
    def rooms(self) -> list[NodeRoom]:
        return self.session.rooms(self.snapshot) if self.snapshot.sync_status(NODE).has_data else []

    @cached_property
    def total(self) -> GroupRoom:
        return next(iter(self.groups(self.rooms)), NO_ROOM)

    def groups(self, rooms: list[NodeRoom], label: str = "") -> list[GroupRoom]:
        """Sums for all the rooms, or for a filtered part of them."""
        return self.session.groups.setdefault((label, len(rooms) == len(self.rooms)), GroupRoomCache(label))(rooms)

    @cached_property
    def throttles(self) -> list[ThrottleState]:
        snapshot, pods = self.snapshot, self.snapshot.sync_status(POD)
        clock = self.now.timestamp() // _OVERRIDE_SECONDS
        inputs = [
            *map(snapshot.index, THROTTLE_KINDS),
            pods.has_data and (snapshot.unbound, pods),
            self.namespace,
            clock,
        ]
        return self.session.memoize("throttles", inputs, partial(throttle_states, snapshot, self.now, self.namespace))

    @cached_property
    def quotas(self) -> list[QuotaState]:
        inputs = [*map(self.snapshot.index, QUOTA_KINDS), self.namespace]
        return self.session.memoize("quotas", inputs, partial(quota_states, self.snapshot, self.namespace))

    @cached_property
    def throttle_audit(self) -> ThrottleAudit:
        return ThrottleAudit(self.snapshot, self.now, self.source.assumptions.throttler, self.session.throttles)

    @cached_property
    def quota_audit(self) -> QuotaAudit | None:
        """Calculators from outside may take minutes, so with those it is the last that was finished, if any."""
        count = partial(self.session.quotas, self.snapshot, self.now)
        return (
            self.session.slow_audit.ask(self.snapshot, count, self.request_refresh)
            if self.source.assumptions.calculators
            else count()
        )

    def recount(self, quota: Quota) -> Recount:
        if self.quota_audit is None:
            return Recount(None, (self.session.slow_audit.error or "still counting",))
        recount, counted = self.quota_audit.recount(quota), self.quota_audit.snapshot.pods
        # An older count would be flagged as disagreeing with a newer status.
        current = counted is self.snapshot.pods or (
            quota.namespace and counted.group(quota.namespace) is self.snapshot.pods.group(quota.namespace)
        )
        return recount if current else Recount(recount.used, (*recount.incomplete_because, "counting again"))

    @cached_property
    def refused(self) -> list[FailedCreate]:
        return [one for one in failed_creates(self.snapshot, self.now) if self.in_scope(one.namespace)]

    @cached_property
    def cpu_throttling(self) -> list[CpuThrottling] | None:
        # A pod that has gone may linger for a period, as its last five minutes do.
        inputs = [self.snapshot.metrics, self.namespace, self._period, self.snapshot.sync_status(POD)]
        return self.session.memoize("cpu", inputs, partial(cpu_throttling, self.snapshot, self.namespace))

    @property
    def _period(self) -> float:
        return self.now.timestamp() // _PERIOD_SECONDS

    @cached_property
    def diagnosis(self) -> "PendingDiagnosis | None":
        """The last that was finished, which may trail this snapshot a little."""
        snapshot, source, later = self.snapshot, self.source, self.session.diagnosis
        if self.is_loading:
            return None

        def work() -> "PendingDiagnosis":
            from tui.pending.diagnosis import diagnose

            return diagnose(snapshot, self.now, source.assumptions, self.namespace)

        feeds = [feed for kind, feed in snapshot.sync_statuses.items() if kind not in METRICS_INPUTS]
        inputs = [
            *map(id, snapshot.objects.values()),
            feeds,
            self.namespace,
            self._period,
        ]
        found = later.ask(self.session.memoize("diagnosis", inputs, lambda: [snapshot]), work, self.request_refresh)
        if found and found.namespace != self.namespace:
            later.hurry()
            return None
        return found

    @property
    def waits(self) -> Sequence[PendingWorkload] | None:
        return self.diagnosis.workloads if self.diagnosis else None

    @property
    def why_undiagnosed(self) -> tuple[str, str] | None:
        if self.diagnosis:
            return None
        error = self.session.diagnosis.error
        return (f"? What waits is unknown: {error}", "warn") if error else ("Looking at what waits…", "dim")

    @cached_property
    def findings(self) -> list[Finding]:
        limits = self.throttles, self.quotas, self.cpu_throttling or ()
        work = partial(findings, self.snapshot, self.now, self.rooms, self.waits or (), *limits)
        return self.session.memoize("findings", [self.diagnosis, self._period, self.snapshot, *limits], work)

    def in_scope(self, namespace: str) -> bool:
        return not self.namespace or namespace == self.namespace

    def empty_notice(self, inputs: Sequence[str], otherwise: str) -> tuple[str, str]:
        """What to say in place of rows, and its tone: an error must never look like an empty cluster."""
        feeds = [self.snapshot.sync_status(source) for source in inputs]
        if any(feed.state is SyncState.LOADING for feed in feeds):
            return "Loading…", "dim"
        if all(feed.state is SyncState.ABSENT for feed in feeds):
            return f"{otherwise}: {feeds[0].problem}.", "dim"
        scope = self.namespace or next((feed.namespace for feed in feeds if feed.namespace), "")
        if blind := next((feed for feed in feeds if not feed.covers(scope)), None):
            return f"? Unknown: {blind.problem}", "warn"
        return f"{otherwise} in {scope}." if scope else f"{otherwise}.", "dim"
