"""Three methods of the first release's `Judge` whose work the pipeline does now. Nothing in Ullage calls them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ullage.framework.explain import not_evaluated, pod_statuses
from ullage.framework.pipeline import CheckedPod, attributed
from ullage.framework.status import Code, Status
from ullage.model.pod import Pod
from ullage.quota.admission import AdmissionResult, AdmissionVerdict
from ullage.quota.pod_checks import AaqCheck, ResourceQuotaCheck, refusal_status
from ullage.scheduling.scheduler import Scheduler
from ullage.triage import explanation

if TYPE_CHECKING:
    from ullage.triage.explainer import Explainer


def add_explainer_methods(cls: type[Explainer]) -> None:
    for method in (as_modelled, doubts, explain):
        setattr(cls, method.__name__, method)


def as_modelled(self: Explainer, pod: Pod) -> Pod | None:
    """Return the pod to give to the filters, or None if their result would say nothing about it."""
    return self.new_pipeline().coverage.as_modelled(pod)


def doubts(self: Explainer, pod: Pod, decisions: object) -> Iterator[str]:
    """Yield what was not evaluated for a pod that is past admission. The throttles' decisions are computed again."""
    pipeline = self.new_pipeline()
    checked = CheckedPod(pod, pod, is_new=False)
    return not_evaluated(pipeline, checked, pod_statuses(pipeline, checked))


def explain(
    self: Explainer, admission: AdmissionResult, scheduler: Scheduler, unknown: Iterable[str] = ()
) -> explanation.Explanation:
    """Explain a pod, given the result of its admission, on the nodes as that scheduler has them."""
    pipeline = self.new_pipeline()
    pipeline.scheduler = scheduler
    check = ResourceQuotaCheck if admission.verdict is AdmissionVerdict.FORBIDDEN else AaqCheck
    if admission.refusal:
        status = refusal_status(Code.FORBIDDEN if check is ResourceQuotaCheck else Code.GATED, admission.refusal)
    else:
        status = Status(Code.UNGATED if admission.verdict is AdmissionVerdict.RELEASED else Code.SUCCESS)
    status = attributed(replace(status, not_evaluated=admission.errors), check)
    return explanation.explain(pipeline, CheckedPod(admission.pod, admission.pod, False, (status,)), unknown)
