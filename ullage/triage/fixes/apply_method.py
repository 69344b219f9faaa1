"""How the changes of a fix reach a workload's pods."""

from collections.abc import Sequence
from enum import Enum, auto

from ullage.framework.steps import FixStep, PodSpecStep
from ullage.model.requests import qos_class
from ullage.model.resources import MEASURED_RESOURCES
from ullage.triage.fixes.lower_request import LowerRequest
from ullage.triage.fixes.pod_steps import Tolerate, edited_spec
from ullage.triage.fixes.target import Mutability, TargetWorkload


class ApplyMethod(Enum):
    """The way in which a fix gets its changes into the pods."""

    UNTOUCHED = auto()
    """The fix does not change the pods."""
    IN_PLACE = auto()
    """The waiting pods are patched."""
    ROLLOUT = auto()
    """The template is patched, and the controller replaces all the pods."""
    REPLACE_WAITING = auto()
    """The template is patched, and only the waiting pods are deleted."""
    RECREATE = auto()
    """The object is deleted and created again."""


def apply_method(target: TargetWorkload, steps: Sequence[FixStep]) -> ApplyMethod:
    edits = [step for step in steps if isinstance(step, PodSpecStep)]
    if not edits:
        return ApplyMethod.UNTOUCHED
    if target.is_made_by_pod and _can_patch_pods(target, edits):
        return ApplyMethod.IN_PLACE
    if target.mutability is not Mutability.IMMUTABLE:
        return ApplyMethod.ROLLOUT if target.strategy.automatic else ApplyMethod.REPLACE_WAITING
    if _can_patch_pods(target, edits) and not target.missing and not _is_unstarted_job(target):
        return ApplyMethod.IN_PLACE
    return ApplyMethod.RECREATE


def _can_patch_pods(target: TargetWorkload, edits: Sequence[PodSpecStep]) -> bool:
    """Return whether the API server allows these changes on an existing pod: new tolerations, and some resizes."""
    before = target.example_pod.spec
    after = edited_spec(before, edits)
    can_resize = (
        qos_class(before) == qos_class(after)
        and before.init_containers == after.init_containers
        and not after.pod_requests
    )
    return all(
        isinstance(edit, Tolerate)
        or (can_resize and isinstance(edit, LowerRequest) and edit.resource in MEASURED_RESOURCES)
        for edit in edits
    )


def _is_unstarted_job(target: TargetWorkload) -> bool:
    """Return whether it is a Job with more pods to come and no work to lose. Those pods would wait too."""
    job = target.workload
    return job is not None and job.completions > len(target.waiting) and not job.succeeded and not target.running
