"""What waits, as of one snapshot. It is imported on a background thread, since the engine takes a moment to load."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ullage.model.assumptions import Assumptions
from ullage.model.snapshot import Snapshot
from ullage.triage.explainer import Explainer
from ullage.triage.pending import pending_workloads
from ullage.triage.pending_workload import PendingWorkload


@dataclass(frozen=True, eq=False)
class PendingDiagnosis:
    explainer: Explainer
    namespace: str | None
    workloads: Sequence[PendingWorkload]


def diagnose(snapshot: Snapshot, now: datetime, assumptions: Assumptions, namespace: str | None) -> PendingDiagnosis:
    judge = Explainer(snapshot, now, assumptions)
    return PendingDiagnosis(judge, namespace, pending_workloads(judge, namespace))
