"""Registers the admission plugins. They are imported when first used, since most commands create no pod."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ullage.registry import Feature

if TYPE_CHECKING:
    from ullage.framework.check import PodCheck
    from ullage.framework.evaluation import Evaluation
    from ullage.sources.doctor.checks import DoctorCheck


def _pod_checks(evaluation: Evaluation) -> list[PodCheck]:
    """Return the checks of the plugins that have something to act on in this cluster."""
    from ullage.admission.critical_pods import CriticalPodsCheck
    from ullage.admission.extended_resources import ExtendedResourceTolerationCheck
    from ullage.admission.node_selector import PodNodeSelectorCheck
    from ullage.admission.pod_security.pod_check import PodSecurityCheck
    from ullage.admission.tolerations import PodTolerationRestrictionCheck

    checks = (
        ExtendedResourceTolerationCheck,
        PodNodeSelectorCheck,
        PodTolerationRestrictionCheck,
        PodSecurityCheck,
        CriticalPodsCheck,
    )
    return [check(evaluation) for check in checks if evaluation.memoize(check.is_needed)]


def _doctor_checks(evaluation: Evaluation) -> Iterator[DoctorCheck]:
    from ullage.admission.doctor import admission_doctor_checks

    return admission_doctor_checks(evaluation)


ADMISSION_PLUGINS = Feature("Admission plugins", pod_checks=_pod_checks, doctor_checks=_doctor_checks)
