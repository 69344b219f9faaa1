"""Registers the kinds of PodGroup and their pod check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ullage.gangs.kinds import COSCHEDULING_POD_GROUP, VOLCANO_POD_GROUP
from ullage.registry import Feature

if TYPE_CHECKING:
    from ullage.framework.check import PodCheck
    from ullage.framework.evaluation import Evaluation
    from ullage.framework.evidence import HeldWorkload


def _pod_checks(evaluation: Evaluation) -> Iterable[PodCheck]:
    from ullage.gangs.pod_check import GangCheck  # This loads the scheduler, which the first screen does not need.

    return [GangCheck(evaluation)]


def _held_workloads(evaluation: Evaluation) -> Iterable[HeldWorkload]:
    from ullage.gangs.pod_check import gangs_without_pods

    return gangs_without_pods(evaluation)


GANGS = Feature(
    "Gangs",
    kinds=[VOLCANO_POD_GROUP, COSCHEDULING_POD_GROUP],
    pod_checks=_pod_checks,
    held_workloads=_held_workloads,
)
