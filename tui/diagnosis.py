"""What waits, as of one snapshot. It is imported on a background thread, since the engine takes a moment to load."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ullage.model.snapshot import Snapshot
from ullage.triage.assumptions import Assumptions
from ullage.triage.wait import Wait
from ullage.triage.waits import waits
from ullage.triage.why import Judge


@dataclass(frozen=True, eq=False)
class Diagnosis:
    judge: Judge
    namespace: str | None
    waits: Sequence[Wait]


def diagnose(snapshot: Snapshot, now: datetime, assumptions: Assumptions, namespace: str | None) -> Diagnosis:
    judge = Judge(snapshot, now, assumptions)
    return Diagnosis(judge, namespace, waits(judge, namespace))
