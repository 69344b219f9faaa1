from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from ullage.headroom.groups import NO_ROOM, GroupRoom, Groups
from ullage.headroom.rooms import NodeRoom, Rooms
from ullage.model.feed import State
from ullage.model.snapshot import Input, Snapshot
from ullage.quota.status import QuotaState, quota_states
from ullage.sources.source import Source
from ullage.throttle.cfs import CpuThrottling, cpu_throttling
from ullage.throttle.status import ThrottleState, throttle_states
from ullage.triage.findings import Finding, findings


@dataclass(frozen=True)
class Memory:
    """What one scene leaves to the next, so that work follows the change and not the cluster."""

    rooms: Rooms = field(default_factory=Rooms)
    groups: dict[tuple[str, bool], Groups] = field(default_factory=dict)


@dataclass(frozen=True)
class Scene:
    """One snapshot and the answers about it. Each is worked out when a panel first asks, off the UI thread."""

    source: Source
    snapshot: Snapshot
    now: datetime
    namespace: str | None = None
    memory: Memory = field(default_factory=Memory)

    @cached_property
    def rooms(self) -> list[NodeRoom]:
        return self.memory.rooms(self.snapshot) if self.snapshot.feed(Input.NODES).has_data else []

    @cached_property
    def total(self) -> GroupRoom:
        return next(iter(self.groups(self.rooms)), NO_ROOM)

    def groups(self, rooms: list[NodeRoom], label: str = "") -> list[GroupRoom]:
        """Sums for all the rooms, or for a filtered part of them."""
        return self.memory.groups.setdefault((label, len(rooms) == len(self.rooms)), Groups(label))(rooms)

    @cached_property
    def throttles(self) -> list[ThrottleState]:
        return throttle_states(self.snapshot, self.now, self.namespace)

    @cached_property
    def quotas(self) -> list[QuotaState]:
        return quota_states(self.snapshot, self.namespace)

    @cached_property
    def cpu_throttling(self) -> list[CpuThrottling] | None:
        return cpu_throttling(self.snapshot, self.namespace)

    @cached_property
    def findings(self) -> list[Finding]:
        loaded = self.snapshot.feed(Input.PODS).has_data
        unbound = [pod for pod in self.snapshot.unbound.values() if loaded and self.shows(pod.namespace)]
        return findings(self.rooms, unbound, self.throttles, self.quotas, self.cpu_throttling or ())

    def shows(self, namespace: str) -> bool:
        return not self.namespace or namespace == self.namespace

    def why_empty(self, inputs: tuple[Input, ...], otherwise: str, absent: str = "") -> tuple[str, str]:
        """What to say in place of rows, and its tone: an error must never look like an empty cluster."""
        feeds = [self.snapshot.feed(source) for source in inputs]
        if any(feed.state is State.LOADING for feed in feeds):
            return "Loading…", "dim"
        if absent and all(feed.state is State.ABSENT for feed in feeds):
            return absent, "dim"
        blind = next((feed for feed in feeds if feed.state in (State.FORBIDDEN, State.FAILED)), None)
        if blind:
            return f"? Unknown: {blind.problem}", "warn"
        scope = self.namespace or next((feed.namespace for feed in feeds if feed.namespace), "")
        return f"{otherwise} in {scope}." if scope else f"{otherwise}.", "dim"
