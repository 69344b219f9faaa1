"""Registers Kueue's kinds and its pod check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ullage.kueue.kinds import KUEUE_WORKLOAD, LOCAL_QUEUE, RESOURCE_FLAVOR
from ullage.kueue.labels import QUEUE_LABEL
from ullage.registry import Feature

if TYPE_CHECKING:
    from ullage.framework.check import PodCheck
    from ullage.framework.evaluation import Evaluation
    from ullage.framework.evidence import HeldWorkload


def _pod_checks(evaluation: Evaluation) -> Iterable[PodCheck]:
    from ullage.kueue.pod_check import KueueCheck  # This loads the scheduler, which the first screen does not need.

    return [KueueCheck(evaluation)]


def _held_workloads(evaluation: Evaluation) -> Iterable[HeldWorkload]:
    from ullage.kueue.pod_check import queued_workloads

    return queued_workloads(evaluation)


KUEUE = Feature(
    "Kueue",
    kinds=[KUEUE_WORKLOAD, LOCAL_QUEUE, RESOURCE_FLAVOR],
    pod_checks=_pod_checks,
    held_workloads=_held_workloads,
    inherited_labels=[QUEUE_LABEL],
)
