"""Runs a workload's waiting pods, and whatever rollout a fix sets off, through the whole chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

from msgspec.structs import replace

from ullage.model.pod import Pod, PodSpec
from ullage.model.requests import qos_class, scheduler_requests
from ullage.model.resources import MEASURED
from ullage.model.workload import Strategy
from ullage.triage.fixes.changes import StopMore
from ullage.triage.fixes.edits import Lower, Tolerate
from ullage.triage.fixes.step import Change, Edit, Step
from ullage.triage.fixes.target import Reach, Target, successor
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
    rolls: bool
    """Running pods were to be replaced."""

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
    spec = target.model.spec
    resizable = not spec.pod_requests and qos_class(edited(spec, steps)) == qos_class(spec)
    resizable = resizable and edited(spec, steps).init_containers == spec.init_containers
    mutable = all(
        isinstance(e, Tolerate) or (isinstance(e, Lower) and e.resource in MEASURED and resizable) for e in edits
    )
    return Way.IN_PLACE if mutable and not target.missing else Way.REMAKE


def replaced(target: Target, way: Way) -> list[Pod]:
    pods = [*target.waiting, *target.running]
    if way is Way.UNTOUCHED:  # A rollout that was under way goes on.
        return [pod for pod in pods if target.strategy.automatic and not target.frozen and not target.is_current(pod)]
    return [] if way is Way.IN_PLACE else list(target.waiting) if way is Way.REPLACE_WAITING else pods


def strategy_of(target: Target, steps: Sequence[Step]) -> Strategy:
    looser = (replace(target.strategy, max_unavailable=str(s.unavailable)) for s in steps if isinstance(s, StopMore))
    return next(looser, target.strategy)


def prove(judge: Judge, target: Target, steps: Sequence[Step]) -> Proof:
    trial, way, spec = Trial(judge), way_of(target, steps), edited(target.model.spec, steps)
    for step in steps:
        if isinstance(step, Change):
            step.apply(trial)
    strategy = strategy_of(target, steps)
    if way is Way.IN_PLACE:
        requests = scheduler_requests(spec)
        return Proof(trial, trial.resume([replace(pod, spec=spec, requests=requests) for pod in target.waiting]), False)
    old, revised = replaced(target, way), way is not Way.UNTOUCHED
    if target.kind == "Deployment" and old:
        progress = _roll(trial, target, strategy, successor(target, spec, revised=revised), old, revised)
    else:
        progress = _replace_in_turn(trial, target, spec, old, revised)
    return Proof(trial, progress, any(pod.node for pod in old))


def _roll(
    trial: Trial, target: Target, strategy: Strategy, template: Pod, old: Sequence[Pod], revised: bool
) -> Progress:
    """As the Deployment controller does. A pod that gets a node is taken to become ready."""
    replicas, going = target.replicas, {pod.key for pod in old}
    most, least = replicas + strategy.surge(replicas), replicas - strategy.unavailable(replicas)
    idle: list[Pod | None] = [*(pod for pod in old if not pod.node), *[None] * (target.missing * revised)]
    serving = [pod for pod in old if pod.node]
    ready = sum(pod.key not in going for pod in target.running)
    waiting = [pod for pod in target.waiting if pod.key not in going]
    while True:
        wanted = min(replicas, most - len(idle) - len(serving))
        progress = trial.resume(waiting) + trial.create(template, max(0, wanted - ready - len(waiting)))
        ready, waiting = ready + len(progress.started), progress.waiting
        cleared = idle[: max(0, len(idle) + len(serving) + ready - least)]
        stopped = serving[: max(0, len(serving) + ready - least)]
        if not (cleared or stopped):
            return progress
        idle, serving = idle[len(cleared) :], serving[len(stopped) :]
        for pod in filter(None, [*cleared, *stopped]):
            trial.remove(pod)


def _replace_in_turn(trial: Trial, target: Target, spec: PodSpec, old: Sequence[Pod], revised: bool) -> Progress:
    """The waiting pods first, then those that are missing, then the running ones one by one."""
    going, one_by_one = {pod.key for pod in old}, target.kind in ("StatefulSet", "DaemonSet")
    progress = trial.resume([pod for pod in target.waiting if pod.key not in going])
    at_once = [pod for pod in old if not (pod.node and one_by_one)]
    for pod in at_once:
        trial.remove(pod)
    for pod in at_once if one_by_one else ():
        progress += trial.create(successor(target, spec, pod, revised=revised))
    if fresh := target.missing + (0 if one_by_one else len(at_once)):
        progress += trial.create(successor(target, spec, revised=revised), fresh)
    for pod in (pod for pod in old if pod.node and one_by_one):
        if progress.stopped:
            break
        surges = target.strategy.surge(target.replicas)
        if not surges:
            trial.remove(pod)
        progress = trial.create(successor(target, spec, pod, revised=revised))
        if surges and not progress.stopped:
            trial.remove(pod)
    return progress
