"""Where each throttle stands, by its own status and the scheduler's messages."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from ullage import compat
from ullage.model.limits import LimitUsage, limit_usages
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import Amounts
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.sources.kinds import POD
from ullage.throttle.threshold import is_active, threshold_at

_REASON = re.compile(r"throttle\[([a-z-]+)\]=(\S+)")


class ReportedHold(Record, frozen=True):
    pod: Pod
    verdict: str


class ThrottleState(Record, frozen=True):
    throttle: Throttle
    threshold: Amounts
    """In force now."""
    overridden: bool
    usages: tuple[LimitUsage, ...]
    holds: tuple[ReportedHold, ...] | None
    """The pods that the scheduler says it holds; None if the pods can't all be read."""

    @property
    def caution(self) -> str:
        status = self.throttle.status
        if status is None:
            return "no status yet"
        # The throttler enforces the threshold in the status, so one that lags is worth knowing of.
        if status.threshold not in (None, self.threshold):
            return "status lags"
        return "override in force" if self.overridden else ""


def throttle_states(snapshot: Snapshot, now: datetime, namespace: str | None = None) -> list[ThrottleState]:
    """Those that hold pods first, then the fullest. With a namespace: its own, and the cluster-wide ones."""
    holds = defaultdict(list)
    for pod in snapshot.unbound.values():
        for key, verdict in holding_throttles(pod):
            holds[key].append(ReportedHold(pod, verdict))
    pods = snapshot.sync_status(POD)
    states = []
    for throttle in snapshot.throttles:
        if namespace and throttle.namespace not in ("", namespace):
            continue
        threshold, status = threshold_at(throttle, now), throttle.status
        # A status leaves out whatever no pod uses.
        used = {**dict.fromkeys(threshold, 0), **status.used} if status else {}
        visible = pods.covers(throttle.namespace)
        overridden = any(is_active(override, now) for override in throttle.overrides)
        held = tuple(holds[throttle.key]) if visible else None
        states.append(ThrottleState(throttle, threshold, overridden, limit_usages(used, threshold), held))
    return sorted(states, key=lambda s: (not s.holds, -(s.usages[0].share or 0) if s.usages else 0, s.throttle.key))


def holding_throttles(pod: Pod) -> Iterator[tuple[str, str]]:
    """Each throttle named in the scheduler's last message about the pod, with its verdict."""
    condition = pod.condition("PodScheduled")
    for verdict, names in _REASON.findall(condition.message if condition else ""):
        for name in names.rstrip(".,").split(","):
            yield name, verdict


# Names from the first release.
Hold = ReportedHold
compat.keep_old_attributes(ThrottleState, caveat="caution", fills="usages")
