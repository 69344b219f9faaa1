"""Ullage's own evaluation of throttles: their usage counted from the pods, the pods that they hold, and warnings."""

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
    """A pending pod that a throttle holds back, according to Ullage's own check."""

    pod: Pod
    check: ThrottleCheck


class ThrottleAudit:
    """Answers questions about the throttles of one snapshot.

    `given` overrides what is found about the throttler. Pass the same `counter` for each snapshot of a cluster, so that
    only the pods that have changed are counted again.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        now: datetime,
        given: ThrottlerOverrides = NO_OVERRIDES,
        counter: ThrottleCounter | None = None,
    ) -> None:
        self._snapshot = snapshot
        self._now = now
        self._warnings: dict[str, list[str]] = {}
        self.counter = counter or ThrottleCounter()
        self.counter.update(snapshot)
        self.throttlers = find_throttlers(snapshot, self.counter, given)
        """The cluster's kube-throttler instances, by name."""

    @property
    def assumptions(self) -> list[str]:
        """Messages about each throttler that had to be guessed, and about each configuration that can't work."""
        messages = list(configuration_errors(self._snapshot))
        for throttler in self.throttlers.values():
            if throttler.assumed:
                messages.append(f"throttler {throttler}; if that is wrong, pass --throttler and --throttler-scheduler")
        return messages

    def plugins(self, scheduler: str) -> list[KubeThrottler]:
        """Return the plugins that check a scheduler's pods. They are shared, so fork one before you reserve on it."""
        return [self._plugins[name] for name, throttler in self.throttlers.items() if scheduler in throttler.schedulers]

    @property
    def schedulers_by_plugin(self) -> dict[KubeThrottler, frozenset[str]]:
        """The plugin of each throttler, with the schedulers whose pods it checks."""
        return {self._plugins[name]: throttler.schedulers for name, throttler in self.throttlers.items()}

    def possibly_skipped_throttles(self, pod: Pod) -> list[str]:
        """Return the keys of the throttles that select the pod, and are skipped only because of a guess.

        Their throttler is assumed to serve another scheduler than the pod's. If that is wrong, they may hold the pod.
        """
        guessed_throttlers = {
            name
            for name, throttler in self.throttlers.items()
            if throttler.guessed and pod.spec.scheduler not in throttler.schedulers
        }
        if not guessed_throttlers:
            return []
        matches = self.counter.selection(pod.namespace, pod.labels)
        if not matches:
            return []
        return [
            throttle.key
            for throttle in self._snapshot.throttles
            if throttle.key in matches and throttle.throttler in guessed_throttlers
        ]

    def recount(self, throttle: Throttle) -> Recount:
        """Return the throttle's usage as counted from the pods. Like a status, it omits what no pod requests."""
        scheduler = self._target_scheduler(throttle)
        if not scheduler:
            return Recount(None, ("its throttler is not known",))
        return self.counter.recount(throttle, scheduler)

    def recount_of_limits(self, throttle: Throttle) -> Recount:
        """Return the same as `recount`, with a zero for each resource in the threshold that no pod requests."""
        recount = self.recount(throttle)
        if recount.used is None:
            return recount
        zeros = dict.fromkeys(threshold_at(throttle, self._now), 0)
        return Recount({**zeros, **recount.used}, recount.incomplete_because)

    def counted(self, throttle: Throttle) -> list[Pod]:
        """Return the running pods that count towards the throttle's usage."""
        scheduler = self._target_scheduler(throttle)
        return self.counter.pods(throttle, scheduler) if scheduler else []

    def held(self, throttle: Throttle) -> list[HeldPod]:
        """Return the pending pods that the throttle stops. Each is checked as if it were the only one waiting."""
        return self._held_pods[throttle.key]

    def warnings(self, throttle: Throttle) -> list[str]:
        """Return a message for each way in which the throttle seems to be misconfigured."""
        if throttle.key not in self._warnings:
            throttler = self.throttlers.get(throttle.throttler)
            pod_counts = self._selected_pod_counts(throttle)
            self._warnings[throttle.key] = list(throttle_warnings(throttle, throttler, pod_counts, self._now))
        return self._warnings[throttle.key]

    def with_status(self, throttle: Throttle) -> Throttle:
        """Return the throttle with the status that its controller would write, or unchanged if it can't be counted."""
        used = self.recount(throttle).used
        return throttle if used is None else replace(throttle, status=computed_status(throttle, used, self._now))

    def _target_scheduler(self, throttle: Throttle) -> str | None:
        throttler = self.throttlers.get(throttle.throttler)
        return throttler.arguments.target_scheduler_name if throttler else None

    def _selected_pod_counts(self, throttle: Throttle) -> dict[str, int] | None:
        """Return how many running and pending pods the throttle selects, by scheduler, or None if that is not known."""
        if self.recount(throttle).incomplete_because:
            return None
        running = Counter(self.counter.pods_by_scheduler(throttle))
        return dict(running + self._pending_pod_counts[throttle.key])

    @cached_property
    def _plugins(self) -> dict[str, KubeThrottler]:
        return {name: KubeThrottler(throttler.arguments, self._snapshot) for name, throttler in self.throttlers.items()}

    @cached_property
    def _pending_pod_counts(self) -> dict[str, Counter[str]]:
        """The number of pending pods that each throttle selects, by throttle key and scheduler."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in self._snapshot.unbound.values():
            for key in self.counter.selection(pod.namespace, pod.labels):
                counts[key][pod.spec.scheduler] += 1
        return counts

    @cached_property
    def _held_pods(self) -> dict[str, list[HeldPod]]:
        """The pods that each throttle stops, by throttle key."""
        held = defaultdict(list)
        for pod in self._snapshot.unbound.values():
            if pod.spec.gates or pod.deleted:
                continue  # The scheduler does not try such a pod, so no throttle is asked about it.
            for plugin in self.plugins(pod.spec.scheduler):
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
