"""Throttles, evaluated: the recount, who is held and by how much, and what looks wrong."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from ullage import compat
from ullage.model.assumptions import NO_OVERRIDES, ThrottlerOverrides
from ullage.model.limits import Recount
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.throttle.discovery import configuration_errors, find_throttlers
from ullage.throttle.plugin import KubeThrottler, ThrottleCheck, ThrottleVerdict
from ullage.throttle.threshold import computed_status, threshold_at
from ullage.throttle.usage import ThrottleCounter
from ullage.throttle.warnings import throttle_warnings


class HeldPod(Record, frozen=True):
    pod: Pod
    check: ThrottleCheck


class ThrottleAudit:
    """Pass the same `counter` for each snapshot of a cluster, and only the pods that changed are counted again."""

    def __init__(
        self,
        snapshot: Snapshot,
        now: datetime,
        given: ThrottlerOverrides = NO_OVERRIDES,
        counter: ThrottleCounter | None = None,
    ) -> None:
        self._snapshot, self._now, self.counter = snapshot, now, counter or ThrottleCounter()
        self.counter.update(snapshot)
        self._traps: dict[str, list[str]] = {}
        self.throttlers = find_throttlers(snapshot, self.counter, given)

    @property
    def assumptions(self) -> list[str]:
        assumed = [throttler for throttler in self.throttlers.values() if throttler.assumed]
        hint = "--throttler and --throttler-scheduler override"
        return [*configuration_errors(self._snapshot), *(f"throttler {throttler}; {hint}" for throttler in assumed)]

    def plugins(self, scheduler: str) -> list[KubeThrottler]:
        """Those that check a scheduler's pods. Fork one before reserving on it."""
        return [self._plugins[name] for name, throttler in self.throttlers.items() if scheduler in throttler.schedulers]

    @property
    def schedulers_by_plugin(self) -> dict[KubeThrottler, frozenset[str]]:
        """Each with the schedulers whose pods it checks."""
        return {self._plugins[name]: throttler.schedulers for name, throttler in self.throttlers.items()}

    def possibly_skipped_throttles(self, pod: Pod) -> list[str]:
        """The throttles that select the pod, and would check it if their throttler's scheduler was guessed wrong."""
        guessed = {
            name for name, one in self.throttlers.items() if one.guessed and pod.spec.scheduler not in one.schedulers
        }
        selecting = self.counter.selection(pod.namespace, pod.labels) if guessed else {}
        return (
            [t.key for t in self._snapshot.throttles if t.key in selecting and t.throttler in guessed]
            if selecting
            else []
        )

    def recount(self, throttle: Throttle) -> Recount:
        target = self._target(throttle)
        return self.counter.recount(throttle, target) if target else Recount(None, ("its throttler is not known",))

    def recount_of_limits(self, throttle: Throttle) -> Recount:
        """With the zeros that a status leaves out."""
        recount = self.recount(throttle)
        zeros = dict.fromkeys(threshold_at(throttle, self._now), 0)
        return recount if recount.used is None else Recount({**zeros, **recount.used}, recount.incomplete_because)

    def counted(self, throttle: Throttle) -> list[Pod]:
        target = self._target(throttle)
        return self.counter.pods(throttle, target) if target else []

    def held(self, throttle: Throttle) -> list[HeldPod]:
        """By our own PreFilter, each pod judged alone."""
        return self._held[throttle.key]

    def warnings(self, throttle: Throttle) -> list[str]:
        if throttle.key not in self._traps:
            selected = None
            if not self.recount(throttle).incomplete_because:
                selected = dict(Counter(self.counter.pods_by_scheduler(throttle)) + self._waiting[throttle.key])
            throttler = self.throttlers.get(throttle.throttler)
            self._traps[throttle.key] = list(throttle_warnings(throttle, throttler, selected, self._now))
        return self._traps[throttle.key]

    def with_status(self, throttle: Throttle) -> Throttle:
        """As its controller would leave it, if it has one and can count."""
        used = self.recount(throttle).used
        return throttle if used is None else replace(throttle, status=computed_status(throttle, used, self._now))

    def _target(self, throttle: Throttle) -> str | None:
        throttler = self.throttlers.get(throttle.throttler)
        return throttler.arguments.target_scheduler_name if throttler else None

    @cached_property
    def _plugins(self) -> dict[str, KubeThrottler]:
        return {name: KubeThrottler(throttler.arguments, self._snapshot) for name, throttler in self.throttlers.items()}

    @cached_property
    def _waiting(self) -> dict[str, Counter[str]]:
        waiting: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in self._snapshot.unbound.values():
            for key in self.counter.selection(pod.namespace, pod.labels):
                waiting[key][pod.spec.scheduler] += 1
        return waiting

    @cached_property
    def _held(self) -> dict[str, list[HeldPod]]:
        held = defaultdict(list)
        for pod in self._snapshot.unbound.values():
            for plugin in self.plugins(pod.spec.scheduler) if not (pod.spec.gates or pod.deleted) else ():
                for check in plugin.pre_filter(pod).checks:
                    if check.verdict is not ThrottleVerdict.PASSES:
                        held[check.throttle.key].append(HeldPod(pod, check))
        return held


# Names from the first release.
Held = HeldPod
compat.keep_old_attributes(
    ThrottleAudit,
    traps="warnings",
    plugged_in="schedulers_by_plugin",
    passed_by_assumption="possibly_skipped_throttles",
)
