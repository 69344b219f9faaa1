"""Runs a workload's waiting pods, and whatever rollout a fix sets off, through the whole chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

from msgspec import structs

from ullage.model.pod import Pod, PodSpec
from ullage.model.requests import qos_class, scheduler_requests
from ullage.model.resources import MEASURED_RESOURCES
from ullage.scheduling.plugins.volume_restrictions import ATTACHMENT_PLUGIN
from ullage.triage.explainer import Explainer
from ullage.triage.fixes.pod_steps import LowerRequest, Tolerate
from ullage.triage.fixes.step import ClusterStep, FixStep, PodSpecStep
from ullage.triage.fixes.successors import missing_daemons, successor
from ullage.triage.fixes.target import Mutability, TargetWorkload
from ullage.triage.trial import Progress, Trial


class ApplyMethod(Enum):
    """How a fix reaches the pods."""

    UNTOUCHED = auto()
    IN_PLACE = auto()
    """The waiting pods are patched."""
    ROLLOUT = auto()
    REPLACE_WAITING = auto()
    """The template changes, and only the waiting pods are deleted."""
    REMAKE = auto()
    """The object is deleted and made again."""


@dataclass(frozen=True)
class Proof:
    trial: Trial
    progress: Progress
    restarts: int

    @property
    def succeeded(self) -> bool:
        return self.progress.stopped is None


def edited(spec: PodSpec, steps: Sequence[FixStep]) -> PodSpec:
    return reduce(lambda spec, step: step.edited(spec) if isinstance(step, PodSpecStep) else spec, steps, spec)


def apply_method(target: TargetWorkload, steps: Sequence[FixStep]) -> ApplyMethod:
    if not (edits := [step for step in steps if isinstance(step, PodSpecStep)]):
        return ApplyMethod.UNTOUCHED
    if target.mutability is not Mutability.IMMUTABLE:
        return ApplyMethod.ROLLOUT if target.strategy.automatic else ApplyMethod.REPLACE_WAITING
    before, after, job = target.example_pod.spec, edited(target.example_pod.spec, steps), target.workload
    resizable = (qos_class(before), before.init_containers, {}) == (
        qos_class(after),
        after.init_containers,
        after.pod_requests,
    )
    cuts = [edit for edit in edits if not isinstance(edit, Tolerate)]
    mutable = all(resizable and isinstance(cut, LowerRequest) and cut.resource in MEASURED_RESOURCES for cut in cuts)
    # A Job's later pods would wait too, so one that has done nothing yet is better made again.
    unstarted = job and job.completions > len(target.waiting) and not (job.succeeded or target.running)
    return ApplyMethod.IN_PLACE if mutable and not (target.missing or unstarted) else ApplyMethod.REMAKE


def prove(judge: Explainer, target: TargetWorkload, steps: Sequence[FixStep]) -> Proof:
    trial = Trial(judge)
    # The scheduler doesn't mind where a volume is attached, but a pod that it can't follow never becomes ready.
    trial.scheduler.profile = trial.scheduler.profile.with_plugins(ATTACHMENT_PLUGIN)
    for step in steps:
        if isinstance(step, ClusterStep):
            step.apply(trial)
            target = step.retarget(target)
    way, spec = apply_method(target, steps), edited(target.example_pod.spec, steps)
    if way is ApplyMethod.IN_PLACE:
        patched = [structs.replace(pod, spec=spec, requests=scheduler_requests(spec)) for pod in target.waiting]
        return Proof(trial, trial.resume(patched), 0)
    old = _replaced(target, way)
    run = _roll if target.kind == "Deployment" and old else _replace_in_turn
    return Proof(
        trial, run(trial, target, spec, old, way is not ApplyMethod.UNTOUCHED), sum(bool(pod.node) for pod in old)
    )


def _replaced(target: TargetWorkload, way: ApplyMethod) -> list[Pod]:
    pods = [*target.waiting, *target.running]
    if way is not ApplyMethod.UNTOUCHED:
        return list(target.waiting) if way is ApplyMethod.REPLACE_WAITING else pods
    if not target.strategy.automatic or target.why_frozen:
        return []
    # A rollout that was under way goes on.
    return [pod for pod in (target.running if target.outdated else pods) if not target.is_current(pod)]


def _roll(trial: Trial, target: TargetWorkload, spec: PodSpec, old: Sequence[Pod], revised: bool) -> Progress:
    """As the Deployment controller does. A new pod that gets a node is taken to become ready."""
    replicas, going, template = target.replicas, {pod.key for pod in old}, successor(target, spec, revised=revised)
    most, least = replicas + target.strategy.surge(replicas), replicas - target.strategy.unavailable(replicas)
    serving = [pod for pod in old if pod.node and not pod.unready]
    idle, unmade = [pod for pod in old if not pod.node or pod.unready], target.missing if revised else 0
    ready = sum(pod.key not in going for pod in target.running)
    waiting = [pod for pod in target.waiting if pod.key not in going]
    while True:
        wanted = min(replicas, most - unmade - len(idle) - len(serving))
        progress = trial.resume(waiting) + trial.create(template, max(0, wanted - ready - len(waiting)))
        ready, waiting = ready + len(progress.started), progress.waiting
        spare = max(0, unmade + len(idle) + len(serving) + ready - least)
        dropped = min(unmade, spare)
        cleared, stopped = idle[: spare - dropped], serving[: max(0, len(serving) + ready - least)]
        if not (dropped or cleared or stopped):
            return progress
        unmade, idle, serving = unmade - dropped, idle[len(cleared) :], serving[len(stopped) :]
        for pod in (*cleared, *stopped):
            trial.remove(pod)


def _replace_in_turn(
    trial: Trial, target: TargetWorkload, spec: PodSpec, old: Sequence[Pod], revised: bool
) -> Progress:
    """The waiting pods first, then those that are missing, then the running ones one by one."""
    going, one_by_one = {pod.key for pod in old}, target.kind in ("StatefulSet", "DaemonSet")
    progress = trial.resume([pod for pod in target.waiting if pod.key not in going])
    at_once, template = [pod for pod in old if not (pod.node and one_by_one)], successor(target, spec, revised=revised)
    for pod in at_once:
        trial.remove(pod)
    for pod in at_once if one_by_one else ():
        progress += trial.create(successor(target, spec, pod, revised=revised))
    if target.kind == "DaemonSet":
        progress = sum(map(trial.create, missing_daemons(trial.scheduler.state, target, template)), progress)
    else:
        progress += trial.create(template, target.missing + (0 if one_by_one else len(at_once)))
    surges = target.strategy.surge(target.replicas)
    for pod in (pod for pod in old if pod.node and one_by_one):
        if progress.stopped:
            break
        if not surges:
            trial.remove(pod)
        progress = trial.create(successor(target, spec, pod, revised=revised))
        if surges and not progress.stopped:
            trial.remove(pod)
    return progress
