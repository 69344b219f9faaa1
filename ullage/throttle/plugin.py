"""kube-throttler's scheduler plugin: its PreFilter, Reserve and Unreserve steps.

PreFilter checks a pod against each throttle that selects it. A throttle's status takes a moment to count a newly
scheduled pod, so Reserve remembers the pod's requests until then.
"""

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
    """The result of checking a pod against one throttle. The values are kube-throttler's words."""

    NEVER_FITS = "pod-requests-exceeds-threshold"
    """The pod alone requests more than the whole threshold."""
    ACTIVE = "active"
    """The threshold has been reached."""
    INSUFFICIENT = "insufficient"
    """There is some room, but not enough for this pod."""
    PASSES = "not-throttled"
    ERROR = "error"
    """The throttle's pod selector is invalid."""


class PreFilterCode(StrEnum):
    """The status code that the plugin gives the scheduler."""

    SUCCESS = "Success"
    UNRESOLVABLE = "UnschedulableAndUnresolvable"
    """The pod stays pending. The scheduler looks at no node, and does not try preemption."""
    ERROR = "Error"


_REPORTED_VERDICTS = (ThrottleVerdict.NEVER_FITS, ThrottleVerdict.ACTIVE, ThrottleVerdict.INSUFFICIENT)
"""The verdicts that appear in the scheduler's message, in the order in which they appear."""


class ThrottleCheck(Record, frozen=True):
    """The verdict of one throttle on one pod, with the resources that the pod would exceed."""

    throttle: Throttle
    verdict: ThrottleVerdict
    shortfalls: tuple[Shortfall, ...] = ()

    @property
    def cause(self) -> str:
        """Why the throttle stops the pod, in a few words such as `cpu 0.5 short`."""
        if self.verdict is ThrottleVerdict.ERROR:
            return "its selector is invalid"
        if not self.shortfalls:
            return "its status says that the threshold is reached"
        never_fitting = [shortfall for shortfall in self.shortfalls if shortfall.never_fits]
        return ", ".join(map(format_shortfall, never_fitting or self.shortfalls))


class ThrottleDecision(Record, frozen=True):
    """The result of PreFilter for one pod."""

    checks: tuple[ThrottleCheck, ...]
    """One check for each throttle that selects the pod."""
    undecided: tuple[str, ...] = ()
    """The keys of the throttles that may select the pod, depending on the labels of a namespace that can't be read."""

    @property
    def code(self) -> PreFilterCode:
        if self.undecided or any(check.verdict is ThrottleVerdict.ERROR for check in self.checks):
            return PreFilterCode.ERROR
        return PreFilterCode.UNRESOLVABLE if self.holds else PreFilterCode.SUCCESS

    @property
    def holds(self) -> bool:
        """Whether any throttle is known to stop the pod."""
        return any(check.verdict is not ThrottleVerdict.PASSES for check in self.checks)

    @property
    def event(self) -> tuple[str, str] | None:
        """The reason and message of the Warning event that kube-throttler records for a pod that can never fit."""
        keys = sorted(check.throttle.key for check in self.checks if check.verdict is ThrottleVerdict.NEVER_FITS)
        if not keys:
            return None
        message = (
            "It won't be scheduled unless decreasing resource requests or increasing ClusterThrottle/Throttle "
            f"threshold because its resource requests exceeds their thresholds: {','.join(keys)}"
        )
        return "ResourceRequestsExceedsThrottleThreshold", message

    @property
    def reasons(self) -> list[str]:
        """The reasons as they appear in the scheduler's message on the pod, such as `throttle[active]=shop/api`."""
        reasons = []
        for verdict in _REPORTED_VERDICTS:
            throttles = [check.throttle for check in self.checks if check.verdict == verdict]
            for kind in ("ClusterThrottle", "Throttle"):
                keys = [throttle.key for throttle in throttles if throttle.kind == kind]
                if keys:
                    reasons.append(f"{kind.lower()}[{verdict}]={','.join(keys)}")
        return reasons


class _Reservation(Record, frozen=True):
    """A pod that counts against a throttle, although the throttle's status does not include it yet."""

    pod: Pod
    status: ThrottleStatus | None
    """The throttle's status at the time of the reservation."""


class KubeThrottler:
    """One instance of the kube-throttler plugin. It enforces the throttles that name it.

    Its methods change only its own copy of the throttles, and never the snapshot or the cluster.
    """

    name = PLUGIN_NAME
    retry_on = frozenset({NODE, POD, *THROTTLE_KINDS})
    """The kinds whose changes make the scheduler try a held pod again. Namespaces are not among them."""

    def __init__(self, arguments: ThrottlerArguments, snapshot: Snapshot) -> None:
        self.arguments = arguments
        self._reset(snapshot)

    def fork(self) -> "KubeThrottler":
        """Return a copy that can be changed without affecting this plugin."""
        fork = copy.copy(self)
        fork._throttles = dict(self._throttles)
        fork._reservations = dict(self._reservations)
        fork._reserved_totals = copy.deepcopy(self._reserved_totals)
        return fork

    def pre_filter(self, pod: Pod) -> ThrottleDecision:
        """Check the pod against each throttle that selects it."""
        requests = throttler_amount(pod)
        checks = []
        undecided = []
        for key, match in self._index(pod.namespace, pod.labels).items():
            if match is SelectorMatch.UNKNOWN:
                undecided.append(key)
            elif match is SelectorMatch.INVALID:
                checks.append(ThrottleCheck(self._throttles[key], ThrottleVerdict.ERROR))
            else:
                checks.append(_check_throttle(self._throttles[key], requests, self._reserved_totals[key].amounts()))
        return ThrottleDecision(tuple(checks), tuple(undecided))

    def reserve(self, pod: Pod) -> None:
        """Count the pod against its throttles until their statuses include it. Thresholds are not checked again.

        Raise UllageError if it is not known whether a throttle selects the pod.
        """
        for key, match in self._index(pod.namespace, pod.labels).items():
            failure = f"Failed to reserve pod={pod.key} in {self._throttles[key].kind}Controller"
            if match is SelectorMatch.INVALID:
                raise UllageError(f"{failure}: {key} has an invalid selector")
            if match is SelectorMatch.UNKNOWN:
                raise UllageError(f"{failure}: its namespace is not known")
        self.reserve_matching(pod)

    def reserve_matching(self, pod: Pod) -> None:
        """Do the same as `reserve` for the throttles that certainly select the pod, and ignore the others."""
        for key in self._matching_keys(pod):
            self._add_reservation(key, _Reservation(pod, self._throttles[key].status))

    def unreserve(self, pod: Pod) -> None:
        """Undo `reserve`. Do nothing if the pod is not reserved."""
        for key in self._matching_keys(pod):
            self._remove_reservation(key, pod)

    def counts(self, pod: Pod) -> bool:
        """Return whether the pod is part of what some throttle has used."""
        is_ours = is_counted(pod) and pod.spec.scheduler == self.arguments.target_scheduler_name
        return is_ours and any(self._matching_keys(pod))

    def release(self, pod: Pod) -> None:
        """Subtract a running pod from the throttles' statuses, as the controllers would after its deletion."""
        if not is_counted(pod) or pod.spec.scheduler != self.arguments.target_scheduler_name:
            return
        for key in self._matching_keys(pod):
            throttle = self._throttles[key]
            if throttle.status:
                used = subtract(throttle.status.used, throttler_amount(pod))
                self._throttles[key] = _with_usage(throttle, throttle.status, used)

    def set_threshold(self, key: str, threshold: Amounts) -> None:
        """Make a throttle enforce another threshold, by giving it the status that its controller would then write."""
        if throttle := self._throttles.get(key):
            used = throttle.status.used if throttle.status else {}
            status = ThrottleStatus(used, reached_resources(used, threshold), threshold, messages=())
            self._throttles[key] = replace(throttle, status=status)

    def updated_throttles(self) -> Iterator[Throttle]:
        """Yield each throttle with the status that it will have once its controller has counted the reserved pods."""
        for key, throttle in self._throttles.items():
            reserved = self._reserved_totals[key].amounts()
            if reserved and throttle.status:
                yield _with_usage(throttle, throttle.status, total([throttle.status.used, reserved]))
            else:
                yield throttle

    def observe(self, snapshot: Snapshot) -> None:
        """Move on to a later snapshot, and keep the reservations that are still needed.

        Once a pod is bound, its reservation ends when the throttle's status changes or the pod is deleted.
        """
        reservations = self._reservations
        self._reset(snapshot)
        for (key, _), reservation in reservations.items():
            current_pod = snapshot.pods.get(reservation.pod.namespace, reservation.pod.name)
            was_deleted = current_pod is None and bool(reservation.pod.node)
            if key not in self._throttles or was_deleted:
                continue
            if current_pod is None or not current_pod.node:
                self._add_reservation(key, reservation)
            elif current_pod.labels != reservation.pod.labels:
                self.reserve_matching(current_pod)  # Other throttles may select the pod now.
            elif self._throttles[key].status == reservation.status:
                self._add_reservation(key, _Reservation(current_pod, reservation.status))

    def _reset(self, snapshot: Snapshot) -> None:
        self._throttles = {
            throttle.key: throttle for throttle in snapshot.throttles if throttle.throttler == self.arguments.name
        }
        self._index = ThrottleIndex(self._throttles.values(), snapshot.namespaces)
        self._reservations: dict[tuple[str, str], _Reservation] = {}
        """By throttle key and pod key."""
        self._reserved_totals: dict[str, RunningTotal] = defaultdict(RunningTotal)
        """The sum of the reserved pods' requests, by throttle key."""

    def _matching_keys(self, pod: Pod) -> list[str]:
        return [key for key, match in self._index(pod.namespace, pod.labels).items() if match is SelectorMatch.YES]

    def _add_reservation(self, throttle_key: str, reservation: _Reservation) -> None:
        self._remove_reservation(throttle_key, reservation.pod)
        self._reservations[throttle_key, reservation.pod.key] = reservation
        self._reserved_totals[throttle_key].add(throttler_amount(reservation.pod))

    def _remove_reservation(self, throttle_key: str, pod: Pod) -> None:
        if reservation := self._reservations.pop((throttle_key, pod.key), None):
            self._reserved_totals[throttle_key].add(throttler_amount(reservation.pod), -1)


def _with_usage(throttle: Throttle, status: ThrottleStatus, used: Amounts) -> Throttle:
    throttled = reached_resources(used, enforced_threshold(throttle))
    return replace(throttle, status=replace(status, used=used, throttled=throttled))


def _check_throttle(throttle: Throttle, requests: Amounts, reserved: Amounts) -> ThrottleCheck:
    """Check a pod's requests against one throttle. Only the resources that the pod requests are looked at."""
    status = throttle.status
    used = total([status.used if status else {}, reserved])
    requested = {resource for resource, amount in requests.items() if amount > 0}
    comparisons = [
        Shortfall(resource, requests[resource], used.get(resource, 0), limit)
        for resource, limit in enforced_threshold(throttle).items()
        if resource in requested
    ]
    shortfalls = tuple(comparison for comparison in comparisons if comparison.short > 0)
    if any(comparison.never_fits for comparison in comparisons):
        return ThrottleCheck(throttle, ThrottleVerdict.NEVER_FITS, shortfalls)

    throttled_in_status = status is not None and not requested.isdisjoint(status.throttled)
    # When usage equals the threshold, kube-throttler calls a Throttle active, but a ClusterThrottle insufficient.
    reaches = operator.ge if throttle.namespace else operator.gt
    threshold_reached = any(
        comparison.resource in used and reaches(comparison.used, comparison.limit) for comparison in comparisons
    )
    if throttled_in_status or threshold_reached:
        return ThrottleCheck(throttle, ThrottleVerdict.ACTIVE, shortfalls)
    return ThrottleCheck(throttle, ThrottleVerdict.INSUFFICIENT if shortfalls else ThrottleVerdict.PASSES, shortfalls)


# Names from the first release.
Check = ThrottleCheck
Code = PreFilterCode
Decision = ThrottleDecision
Verdict = ThrottleVerdict
compat.keep_old_attributes(KubeThrottler, hold="reserve_matching", enforce="set_threshold", settled="updated_throttles")
