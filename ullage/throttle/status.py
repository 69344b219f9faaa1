"""What the cluster itself reports about each throttle: its status, and the scheduler's messages on pending pods.

Nothing is recounted here. `audit.py` does that.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from ullage import compat
from ullage.model.limits import LimitUsage, fullest_share, limit_usages
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import Amounts
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.sources.kinds import POD
from ullage.throttle.threshold import is_active, threshold_at

_THROTTLE_REASON = re.compile(r"throttle\[([a-z-]+)\]=(\S+)")
"""Matches kube-throttler's part of a scheduler message, such as `throttle[active]=team/a,team/b`."""


class ReportedHold(Record, frozen=True):
    """A pending pod that a throttle holds back, according to the scheduler's last message."""

    pod: Pod
    verdict: str
    """kube-throttler's word for the reason, such as `active` or `insufficient`."""


class ThrottleState(Record, frozen=True):
    """A throttle with its present threshold, its reported usage and the pods that it holds back."""

    throttle: Throttle
    threshold: Amounts
    """The threshold that applies now, which may come from a temporary override."""
    overridden: bool
    """Whether a temporary override is active."""
    usages: tuple[LimitUsage, ...]
    """The usage of each resource in the threshold, fullest first."""
    holds: tuple[ReportedHold, ...] | None
    """None if not all of the pods can be read."""

    @property
    def caution(self) -> str:
        """A few words that the user should read before trusting the figures. It is empty if there are none."""
        status = self.throttle.status
        if status is None:
            return "no status yet"
        # kube-throttler enforces the threshold in the status, even if that one is out of date.
        if status.threshold not in (None, self.threshold):
            return "status lags"
        return "override in force" if self.overridden else ""


def throttle_states(snapshot: Snapshot, now: datetime, namespace: str | None = None) -> list[ThrottleState]:
    """Return the state of each throttle: first those that hold pods back, and then the fullest.

    With a namespace, return only its own Throttles and all ClusterThrottles.
    """
    holds_by_throttle = defaultdict(list)
    for pod in snapshot.unbound.values():
        for key, verdict in holding_throttles(pod):
            holds_by_throttle[key].append(ReportedHold(pod, verdict))
    pod_sync_status = snapshot.sync_status(POD)
    states = []
    for throttle in snapshot.throttles:
        if namespace and throttle.namespace not in ("", namespace):
            continue
        threshold = threshold_at(throttle, now)
        # A status leaves out the resources that no pod requests.
        used = {**dict.fromkeys(threshold, 0), **throttle.status.used} if throttle.status else {}
        overridden = any(is_active(override, now) for override in throttle.overrides)
        holds = tuple(holds_by_throttle[throttle.key]) if pod_sync_status.covers(throttle.namespace) else None
        states.append(ThrottleState(throttle, threshold, overridden, limit_usages(used, threshold), holds))
    return sorted(states, key=lambda state: (not state.holds, -fullest_share(state.usages), state.throttle.key))


def holding_throttles(pod: Pod) -> Iterator[tuple[str, str]]:
    """Yield the key and the verdict of each throttle that the scheduler's last message about the pod names."""
    condition = pod.condition("PodScheduled")
    if condition is None:
        return
    for verdict, keys in _THROTTLE_REASON.findall(condition.message):
        for key in keys.rstrip(".,").split(","):
            yield key, verdict


# Names from the first release.
Hold = ReportedHold
compat.keep_old_attributes(ThrottleState, caveat="caution", fills="usages")
