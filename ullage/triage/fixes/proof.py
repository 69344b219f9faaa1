"""Runs a workload's waiting pods, and whatever rollout a fix sets off, through the whole chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce

from msgspec import structs

from ullage.model.pod import Pod, PodSpec
from ullage.model.requests import qos_class, scheduler_requests
from ullage.model.resources import MEASURED
from ullage.scheduling.rules.volumes import attachments
from ullage.triage.fixes.edits import Lower, Tolerate
from ullage.triage.fixes.step import Change, Edit, Step
from ullage.triage.fixes.successors import missing_daemons, successor
from ullage.triage.fixes.target import Reach, Target
from ullage.triage.trial import Progress, Trial
from ullage.triage.why import Judge


class Way(Enum):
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
    def holds(self) -> bool:
        return self.progress.stopped is None


def edited(spec: PodSpec, steps: Sequence[Step]) -> PodSpec:
    return reduce(lambda spec, step: step.edited(spec) if isinstance(step, Edit) else spec, steps, spec)


def way_of(target: Target, steps: Sequence[Step]) -> Way:
    if not (edits := [step for step in steps if isinstance(step, Edit)]):
        return Way.UNTOUCHED
    if target.reach is not Reach.IMMUTABLE:
        return Way.ROLLOUT if target.strategy.automatic else Way.REPLACE_WAITING
    before, after, job = target.model.spec, edited(target.model.spec, steps), target.workload
    resizable = (qos_class(before), before.init_containers, {}) == (
        qos_class(after),
        after.init_containers,
        after.pod_requests,
    )
    cuts = [edit for edit in edits if not isinstance(edit, Tolerate)]
    mutable = all(resizable and isinstance(cut, Lower) and cut.resource in MEASURED for cut in cuts)
    # A Job's later pods would wait too, so one that has done nothing yet is better made again.
    unstarted = job and job.completions > len(target.waiting) and not (job.succeeded or target.running)
    return Way.IN_PLACE if mutable and not (target.missing or unstarted) else Way.REMAKE


def prove(judge: Judge, target: Target, steps: Sequence[Step]) -> Proof:
    trial = Trial(judge)
    # The scheduler doesn't mind where a volume is attached, but a pod that it can't follow never becomes ready.
    trial.scheduler.profile = replace(trial.scheduler.profile, filters=(*trial.scheduler.profile.filters, attachments))
    for step in steps:
        if isinstance(step, Change):
            step.apply(trial)
            target = step.aim(target)
    way, spec = way_of(target, steps), edited(target.model.spec, steps)
    if way is Way.IN_PLACE:
        patched = [structs.replace(pod, spec=spec, requests=scheduler_requests(spec)) for pod in target.waiting]
        return Proof(trial, trial.resume(patched), 0)
    old = _replaced(target, way)
    run = _roll if target.kind == "Deployment" and old else _replace_in_turn
    return Proof(trial, run(trial, target, spec, old, way is not Way.UNTOUCHED), sum(bool(pod.node) for pod in old))


def _replaced(target: Target, way: Way) -> list[Pod]:
    pods = [*target.waiting, *target.running]
    if way is not Way.UNTOUCHED:
        return list(target.waiting) if way is Way.REPLACE_WAITING else pods
    if not target.strategy.automatic or target.frozen:
        return []
    # A rollout that was under way goes on.
    return [pod for pod in (target.running if target.outdated else pods) if not target.is_current(pod)]


def _roll(trial: Trial, target: Target, spec: PodSpec, old: Sequence[Pod], revised: bool) -> Progress:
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


def _replace_in_turn(trial: Trial, target: Target, spec: PodSpec, old: Sequence[Pod], revised: bool) -> Progress:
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
