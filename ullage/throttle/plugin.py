"""kube-throttler as a scheduler plugin: PreFilter, Reserve and Unreserve, with the verdicts as data."""

import copy
import operator
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum

from msgspec.structs import replace

from ullage import compat
from ullage.errors import UllageError
from ullage.model.limits import Shortfall
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import Amounts, RunningTotal, subtract, total
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle, ThrottleStatus
from ullage.model.wording import format_shortfall
from ullage.sources.kinds import NODE, POD
from ullage.throttle.arguments import PLUGIN_NAME, ThrottlerArguments
from ullage.throttle.kinds import THROTTLE_KINDS
from ullage.throttle.selection import SelectorMatch, ThrottleIndex, is_counted, throttler_amount
from ullage.throttle.threshold import enforced_threshold, reached_resources


class ThrottleVerdict(StrEnum):
    NEVER_FITS = "pod-requests-exceeds-threshold"
    ACTIVE = "active"
    INSUFFICIENT = "insufficient"
    PASSES = "not-throttled"
    ERROR = "error"


class PreFilterCode(StrEnum):
    SUCCESS = "Success"
    UNRESOLVABLE = "UnschedulableAndUnresolvable"
    """Preemption can't help, and no node is looked at."""
    ERROR = "Error"


_HOLDING = (ThrottleVerdict.NEVER_FITS, ThrottleVerdict.ACTIVE, ThrottleVerdict.INSUFFICIENT)


class ThrottleCheck(Record, frozen=True):
    throttle: Throttle
    verdict: ThrottleVerdict
    shortfalls: tuple[Shortfall, ...] = ()

    @property
    def cause(self) -> str:
        if self.verdict is ThrottleVerdict.ERROR:
            return "its selector is invalid"
        worst = [entry for entry in self.shortfalls if entry.never_fits] or self.shortfalls
        return ", ".join(map(format_shortfall, worst)) or "its status says that it is reached"


class ThrottleDecision(Record, frozen=True):
    checks: tuple[ThrottleCheck, ...]
    """One for each throttle that selects the pod."""
    undecided: tuple[str, ...] = ()
    """The throttles that may select it, depending on the labels of a namespace that is missing."""

    @property
    def code(self) -> PreFilterCode:
        verdicts = {check.verdict for check in self.checks}
        if ThrottleVerdict.ERROR in verdicts or self.undecided:
            return PreFilterCode.ERROR
        return PreFilterCode.SUCCESS if verdicts <= {ThrottleVerdict.PASSES} else PreFilterCode.UNRESOLVABLE

    @property
    def holds(self) -> bool:
        return any(check.verdict is not ThrottleVerdict.PASSES for check in self.checks)

    @property
    def event(self) -> tuple[str, str] | None:
        """The reason and message of the Warning event on a pod that can never fit."""
        names = sorted(check.throttle.key for check in self.checks if check.verdict is ThrottleVerdict.NEVER_FITS)
        message = (
            "It won't be scheduled unless decreasing resource requests or increasing ClusterThrottle/Throttle "
            f"threshold because its resource requests exceeds their thresholds: {','.join(names)}"
        )
        return ("ResourceRequestsExceedsThrottleThreshold", message) if names else None

    @property
    def reasons(self) -> list[str]:
        """As the scheduler puts them on the pod."""
        return [
            f"{kind.lower()}[{verdict}]={','.join(names)}"
            for verdict in _HOLDING
            for kind in ("ClusterThrottle", "Throttle")
            if (names := [c.throttle.key for c in self.checks if (c.verdict, c.throttle.kind) == (verdict, kind)])
        ]


class _Reservation(Record, frozen=True):
    pod: Pod
    status: ThrottleStatus | None
    """The throttle's, when it was made."""


class KubeThrottler:
    name = PLUGIN_NAME
    retry_on = frozenset({NODE, POD, *THROTTLE_KINDS})
    """Any change to one of these makes a held pod worth trying again. A relabelled namespace does not."""

    def __init__(self, arguments: ThrottlerArguments, snapshot: Snapshot) -> None:
        self.arguments = arguments
        self._start(snapshot)

    def fork(self) -> "KubeThrottler":
        """Its reservations and releases are its own."""
        twin = copy.copy(self)
        twin._throttles, twin._reservations = dict(self._throttles), dict(self._reservations)
        twin._reserved = copy.deepcopy(self._reserved)
        return twin

    def pre_filter(self, pod: Pod) -> ThrottleDecision:
        checks, undecided, wanted = [], [], throttler_amount(pod)
        for key, match in self._selection(pod.namespace, pod.labels).items():
            if match is SelectorMatch.UNKNOWN:
                undecided.append(key)
            elif match is SelectorMatch.INVALID:
                checks.append(ThrottleCheck(self._throttles[key], ThrottleVerdict.ERROR))
            else:
                checks.append(_check(self._throttles[key], wanted, self._reserved[key].amounts()))
        return ThrottleDecision(tuple(checks), tuple(undecided))

    def reserve(self, pod: Pod) -> None:
        """Holds the pod's amount until a status counts it. Thresholds are not checked again."""
        for key, match in self._selection(pod.namespace, pod.labels).items():
            if match is not SelectorMatch.YES:
                cause = (
                    f"{key} has an invalid selector" if match is SelectorMatch.INVALID else "its namespace is not known"
                )
                raise UllageError(f"Failed to reserve pod={pod.key} in {self._throttles[key].kind}Controller: {cause}")
        self.reserve_matching(pod)

    def reserve_matching(self, pod: Pod) -> None:
        """`reserve`, on those throttles that are sure to select the pod."""
        for key in self._selecting(pod):
            self._set(key, pod.key, _Reservation(pod, self._throttles[key].status))

    def unreserve(self, pod: Pod) -> None:
        for key in self._selecting(pod):
            self._set(key, pod.key, None)

    def release(self, pod: Pod) -> None:
        """Take a running pod out of the statuses, as the controllers would once it had gone."""
        if is_counted(pod) and pod.spec.scheduler == self.arguments.target_scheduler_name:
            for key in self._selecting(pod):
                if (throttle := self._throttles[key]).status:
                    used = subtract(throttle.status.used, throttler_amount(pod))
                    status = replace(
                        throttle.status, used=used, throttled=reached_resources(used, enforced_threshold(throttle))
                    )
                    self._throttles[key] = replace(throttle, status=status)

    def set_threshold(self, key: str, threshold: Amounts) -> None:
        """Give a throttle another threshold, with the status that its controller would then write."""
        if throttle := self._throttles.get(key):
            used = throttle.status.used if throttle.status else {}
            self._throttles[key] = replace(
                throttle, status=ThrottleStatus(used, reached_resources(used, threshold), threshold, ())
            )

    def updated_throttles(self) -> Iterator[Throttle]:
        """Each throttle, with the status that would count what is reserved."""
        for key, throttle in self._throttles.items():
            if (reserved := self._reserved[key].amounts()) and throttle.status:
                used = total([throttle.status.used, reserved])
                status = replace(
                    throttle.status, used=used, throttled=reached_resources(used, enforced_threshold(throttle))
                )
                throttle = replace(throttle, status=status)
            yield throttle

    def observe(self, snapshot: Snapshot) -> None:
        """Move on to a later snapshot. A bound pod's reservation ends with a newer status, or with the pod."""
        reservations = self._reservations
        self._start(snapshot)
        for (key, name), made in reservations.items():
            now = snapshot.pods.get(made.pod.namespace, made.pod.name)
            if key not in self._throttles or (now is None and made.pod.node):
                continue
            if now is None or not now.node:
                self._set(key, name, made)
            elif now.labels != made.pod.labels:
                self.reserve_matching(now)
            elif self._throttles[key].status == made.status:
                self._set(key, name, _Reservation(now, made.status))

    def _start(self, snapshot: Snapshot) -> None:
        self._throttles = {t.key: t for t in snapshot.throttles if t.throttler == self.arguments.name}
        self._selection = ThrottleIndex(self._throttles.values(), snapshot.namespaces)
        self._reservations: dict[tuple[str, str], _Reservation] = {}
        """By throttle and pod."""
        self._reserved: dict[str, RunningTotal] = defaultdict(RunningTotal)

    def _selecting(self, pod: Pod) -> list[str]:
        return [key for key, match in self._selection(pod.namespace, pod.labels).items() if match is SelectorMatch.YES]

    def _set(self, throttle: str, pod: str, new: _Reservation | None) -> None:
        if old := self._reservations.pop((throttle, pod), None):
            self._reserved[throttle].add(throttler_amount(old.pod), -1)
        if new:
            self._reservations[throttle, pod] = new
            self._reserved[throttle].add(throttler_amount(new.pod))


def _check(throttle: Throttle, wanted: Amounts, reserved: Amounts) -> ThrottleCheck:
    status, threshold = throttle.status, enforced_threshold(throttle)
    taken = total([status.used if status else {}, reserved])
    asked = {name for name, amount in wanted.items() if amount > 0}
    sums = [
        Shortfall(name, wanted[name], taken.get(name, 0), limit) for name, limit in threshold.items() if name in asked
    ]
    shortfalls = tuple(entry for entry in sums if entry.short > 0)
    flagged = status is not None and not asked.isdisjoint(status.throttled)
    # Exactly at its threshold, a Throttle calls itself active and a ClusterThrottle insufficient.
    is_spent = operator.ge if throttle.namespace else operator.gt
    spent = any(entry.resource in taken and is_spent(entry.used, entry.limit) for entry in sums)
    if any(entry.never_fits for entry in sums):
        return ThrottleCheck(throttle, ThrottleVerdict.NEVER_FITS, shortfalls)
    if flagged or spent:
        return ThrottleCheck(throttle, ThrottleVerdict.ACTIVE, shortfalls)
    return ThrottleCheck(throttle, ThrottleVerdict.INSUFFICIENT if shortfalls else ThrottleVerdict.PASSES, shortfalls)


# Names from the first release.
Check = ThrottleCheck
Code = PreFilterCode
Decision = ThrottleDecision
Verdict = ThrottleVerdict
compat.keep_old_attributes(KubeThrottler, hold="reserve_matching", enforce="set_threshold", settled="updated_throttles")
