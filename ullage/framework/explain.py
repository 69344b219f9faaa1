"""Asking a pipeline where a pod stands, without moving the pod."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ullage.framework.check import PodCheck
from ullage.framework.node_verdict import NodeVerdict
from ullage.framework.pipeline import CheckedPod, Pipeline, attributed
from ullage.framework.replicas import equivalence_key
from ullage.framework.status import SUCCESS, Code, ExtensionPoint, Status
from ullage.model.pod import Pod
from ullage.model.unread import why_unread


def pod_statuses(pipeline: Pipeline, checked: CheckedPod) -> tuple[Status, ...]:
    """Return the status of each check, in the pipeline's order, with what each could not evaluate.

    Admission and gates are as they were when the pod met them, and end at the first that stopped it. The PreFilter
    checks run now, even for a pod that was stopped, to show what it would meet next.
    """
    recorded = {status.plugin: status for status in checked.statuses}
    statuses: list[Status] = []
    for check in pipeline.checks:
        if not check.concerns(checked.original):
            continue
        if check.point is ExtensionPoint.PRE_FILTER:
            status = check.check(checked.pod)
        elif statuses and statuses[-1].stops_pod:
            continue
        else:
            status = recorded.get(check.name, SUCCESS)
        statuses.append(_with_unknowns(pipeline, check, checked, attributed(status, check)))
    return tuple(statuses)


def _with_unknowns(pipeline: Pipeline, check: PodCheck, checked: CheckedPod, status: Status) -> Status:
    pod = checked.original
    if not check.applies_to(pod, is_new=checked.is_new):
        return status
    unread = list(why_unread(pipeline.evaluation.snapshot, check.kinds, pod.namespace))
    unknowns = (*unread, *status.not_evaluated, *check.not_evaluated(pod, is_new=checked.is_new))
    code = Code.UNKNOWN if unread and not status.stops_pod else status.code
    return replace(status, code=code, not_evaluated=unknowns)


def not_evaluated(pipeline: Pipeline, checked: CheckedPod, statuses: Sequence[Status]) -> Iterator[str]:
    """Yield everything that may decide what happens to the pod and is not known."""
    for status in statuses:
        yield from status.not_evaluated
    if checked.stopped_by:  # Once that is put right, the pod meets the checks that it has not reached.
        reached = {status.plugin for status in statuses}
        for check in pipeline.checks:
            if check.name not in reached and check.concerns(checked.original):
                yield from _with_unknowns(pipeline, check, checked, SUCCESS).not_evaluated
    yield from pipeline.coverage.not_evaluated(checked.pod)


def not_evaluated_so_far(pipeline: Pipeline) -> Iterator[str]:
    """Yield what was not known about the pods that the pipeline has created or retried."""
    for checked in {equivalence_key(checked.pod): checked for checked in pipeline.scheduled}.values():
        yield from not_evaluated(pipeline, checked, pod_statuses(pipeline, checked))


def node_verdict(pipeline: Pipeline, checked: CheckedPod, statuses: Sequence[Status]) -> NodeVerdict | None:
    """Try the pod on every node as the pipeline has them now. Return None if the nodes are not known."""
    coverage = pipeline.coverage
    if not coverage.knows_nodes:
        return None
    pod = coverage.without_unknown_claims(checked.pod)
    scheduler = pipeline.scheduler.fork()
    result = scheduler.evaluate(pod, pre_filter_message(statuses))
    is_complete = not any(coverage.not_evaluated(checked.pod))
    return NodeVerdict(scheduler, pod, result, is_complete or coverage.is_trusted(checked.pod), is_complete)


def pre_filter_message(statuses: Sequence[Status]) -> str:
    """Return what the failed PreFilter checks would put into the scheduler's message."""
    return ", ".join(status.message for status in statuses if status.code is Code.UNSCHEDULABLE and status.message)


def models_reason(pipeline: Pipeline, pod: Pod, reason: str) -> bool:
    """Return whether a reason in the real scheduler's message comes from a plugin or a check that Ullage has."""
    if pipeline.evaluation.scheduler.profile.models_reason(reason, pipeline.evaluation.snapshot):
        return True
    return any(check.models_reason(pod, reason) for check in pipeline.checks)
