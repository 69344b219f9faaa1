"""kube-throttler as a scheduler plugin: PreFilter, Reserve and Unreserve, with the verdicts as data."""

import copy
from collections.abc import Iterator
from enum import StrEnum

from msgspec.structs import replace

from ullage.errors import UllageError
from ullage.model.limits import Shortfall
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import PODS, Amounts, less, total
from ullage.model.snapshot import THROTTLE_INPUTS, Input, Snapshot
from ullage.model.throttle import Throttle
from ullage.throttle.arguments import PLUGIN_NAME, Arguments
from ullage.throttle.selection import Match, Selection, throttler_amount
from ullage.throttle.threshold import enforced_threshold, reached


class Verdict(StrEnum):
    NEVER_FITS = "pod-requests-exceeds-threshold"
    ACTIVE = "active"
    INSUFFICIENT = "insufficient"
    PASSES = "not-throttled"
    ERROR = "error"


class Code(StrEnum):
    SUCCESS = "Success"
    UNRESOLVABLE = "UnschedulableAndUnresolvable"
    """Preemption can't help, and no node is looked at."""
    ERROR = "Error"


_HOLDING = (Verdict.NEVER_FITS, Verdict.ACTIVE, Verdict.INSUFFICIENT)


class Check(Record, frozen=True):
    throttle: Throttle
    verdict: Verdict
    shortfalls: tuple[Shortfall, ...] = ()


class Decision(Record, frozen=True):
    checks: tuple[Check, ...]
    """One for each throttle that selects the pod."""
    undecided: tuple[str, ...] = ()
    """The throttles that may select it, depending on the labels of a namespace that is missing."""

    @property
    def code(self) -> Code:
        verdicts = {check.verdict for check in self.checks}
        if Verdict.ERROR in verdicts or self.undecided:
            return Code.ERROR
        return Code.SUCCESS if verdicts <= {Verdict.PASSES} else Code.UNRESOLVABLE

    @property
    def reasons(self) -> list[str]:
        """As the scheduler puts them on the pod."""
        return [
            f"{kind.lower()}[{verdict}]={','.join(names)}"
            for verdict in _HOLDING
            for kind in ("ClusterThrottle", "Throttle")
            if (names := [c.throttle.key for c in self.checks if (c.verdict, c.throttle.kind) == (verdict, kind)])
        ]


class KubeThrottler:
    name = PLUGIN_NAME
    retry_on = frozenset({Input.NODES, Input.PODS, *THROTTLE_INPUTS})
    """Any change to one of these makes a held pod worth trying again. A relabelled namespace does not."""

    def __init__(self, arguments: Arguments, snapshot: Snapshot) -> None:
        self.arguments = arguments
        self._reserved: dict[str, dict[str, Pod]] = {}
        """By throttle, then by pod."""
        self._adopt(snapshot)

    def fork(self) -> "KubeThrottler":
        """Its reservations and releases are its own."""
        twin = copy.copy(self)
        twin._reserved = {key: dict(pods) for key, pods in self._reserved.items()}
        twin._throttles = dict(self._throttles)
        return twin

    def pre_filter(self, pod: Pod) -> Decision:
        matches, wanted = self._selection(pod.namespace, pod.labels), throttler_amount(pod)
        checks = (
            self._check(self._throttles[key], wanted)
            if match is Match.YES
            else Check(self._throttles[key], Verdict.ERROR)
            for key, match in matches.items()
            if match is not Match.UNKNOWN
        )
        return Decision(tuple(checks), tuple(key for key, match in matches.items() if match is Match.UNKNOWN))

    def reserve(self, pod: Pod) -> None:
        """Holds the pod's amount until a status counts it. Thresholds are not checked again."""
        matches = self._selection(pod.namespace, pod.labels)
        for key, match in matches.items():
            if match is not Match.YES:
                cause = f"{key} has an invalid selector" if match is Match.INVALID else "its namespace is not known"
                raise UllageError(f"Failed to reserve pod={pod.key} in {self._throttles[key].kind}Controller: {cause}")
        for key in matches:
            self._reserved.setdefault(key, {})[pod.key] = pod

    def unreserve(self, pod: Pod) -> None:
        for key in self._selection(pod.namespace, pod.labels):
            self._reserved.get(key, {}).pop(pod.key, None)

    def release(self, pod: Pod) -> None:
        """Take a running pod out of the statuses, as the controllers would once it had gone."""
        if pod.node and not pod.finished and pod.spec.scheduler == self.arguments.target_scheduler_name:
            for key, match in self._selection(pod.namespace, pod.labels).items():
                throttle = self._throttles[key]
                if throttle.status and match is Match.YES:
                    used = less(throttle.status.used, throttler_amount(pod))
                    status = replace(throttle.status, used=used, throttled=reached(used, enforced_threshold(throttle)))
                    self._throttles[key] = replace(throttle, status=status)

    def observe(self, snapshot: Snapshot) -> None:
        """Move on to a later snapshot. Reservations end, or follow a relabelled pod, as they do upstream."""
        reservations, before = list(self._reservations()), self._throttles
        self._adopt(snapshot)
        self._reserved = {}
        for key, pod in reservations:
            now = snapshot.pods.get(pod.namespace, pod.name)
            if now is None or not now.node:
                if now or not pod.node:  # Only a bound pod's deletion ends a reservation.
                    self._reserved.setdefault(key, {})[pod.key] = pod
            elif now.labels != pod.labels:
                self.reserve(now)
            elif key in self._throttles and self._throttles[key].status == before[key].status:
                self._reserved.setdefault(key, {})[pod.key] = now

    def _adopt(self, snapshot: Snapshot) -> None:
        self._throttles = {t.key: t for t in snapshot.throttles if t.throttler == self.arguments.name}
        self._selection = Selection(self._throttles.values(), snapshot.namespaces)

    def _reservations(self) -> Iterator[tuple[str, Pod]]:
        return ((key, pod) for key, pods in self._reserved.items() if key in self._throttles for pod in pods.values())

    def _check(self, throttle: Throttle, wanted: Amounts) -> Check:
        status, threshold = throttle.status, enforced_threshold(throttle)
        reserved = map(throttler_amount, self._reserved.get(throttle.key, {}).values())
        taken = total([status.used if status else {}, *reserved])
        tested = [name for name in threshold if name == PODS or wanted.get(name, 0) > 0]
        sums = [Shortfall(name, wanted[name], taken.get(name, 0), threshold[name]) for name in tested]
        shortfalls = tuple(entry for entry in sums if entry.short > 0)
        # Exactly at its threshold, a Throttle calls itself active and a ClusterThrottle insufficient.
        slack = 0 if throttle.namespace else 1
        if any(entry.never_fits for entry in sums):
            verdict = Verdict.NEVER_FITS
        elif (status and any(name == PODS or wanted.get(name) for name in status.throttled)) or any(
            entry.resource in taken and entry.used >= entry.limit + slack for entry in sums
        ):
            verdict = Verdict.ACTIVE
        else:
            verdict = Verdict.INSUFFICIENT if shortfalls else Verdict.PASSES
        return Check(throttle, verdict, shortfalls)
