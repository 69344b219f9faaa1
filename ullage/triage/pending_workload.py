"""The record of a workload that waits. It imports no engine, so that the console can start without one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from ullage import compat
from ullage.model.pod import Pod
from ullage.quota.failed_creates import FailedCreate
from ullage.triage.obstacle import Obstacle

if TYPE_CHECKING:
    from ullage.triage.explanation import Explanation


@dataclass(frozen=True, eq=False)
class PendingWorkload:
    subject: str
    """The workload, as `namespace/name`."""
    kind: str
    explanation: Explanation
    """Of the pod that has waited longest."""
    pods: Sequence[Pod]
    since: datetime | None
    failed_create: FailedCreate | None = None

    @property
    def obstacle(self) -> Obstacle:
        return self.explanation.obstacle

    @property
    def count(self) -> int:
        return len(self.pods) or self.explanation.replicas

    @property
    def key(self) -> str:
        """The same for as long as the cause is, while its figures move."""
        return f"{self.subject} {self.kind} {self.obstacle} {self.explanation.cause_key}"

    @property
    def limits(self) -> list[tuple[str, str]]:
        """The kinds and keys of the quotas or throttles that stop it."""
        refusal = self.explanation.refusal
        if self.obstacle is Obstacle.THROTTLE:
            return [(check.throttle.kind, check.throttle.key) for check in self.explanation.holding]
        return [refusal.quota.identity] if refusal and refusal.quota else []

    @property
    def shared_cause(self) -> str:
        """Equal for the workloads that one mend would free; empty where the cause is its own."""
        return self.explanation.cause_key if self.limits or self.obstacle is Obstacle.NODES else ""


# Names from the first release.
Wait = PendingWorkload
compat.keep_old_attributes(PendingWorkload, refused="failed_create")
