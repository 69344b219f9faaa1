"""What to know before pasting a fix."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ullage.model.requests import qos_class
from ullage.model.snapshot import Input
from ullage.model.wording import count
from ullage.scheduling.rules.taints import Cordoned
from ullage.scheduling.rules.volumes import claims_of
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.changes import AddNodes, RaiseQuota, RaiseThrottle, Uncordon
from ullage.triage.fixes.commands import backup_name
from ullage.triage.fixes.edits import DropSelector, Lower, PreferNodes
from ullage.triage.fixes.proof import Way, edited, way_of
from ullage.triage.fixes.remedies import spares_a_twin
from ullage.triage.fixes.rollouts import RollBack, StopMore
from ullage.triage.fixes.step import Step, managed
from ullage.triage.fixes.target import Reach, Target
from ullage.triage.wait import Wait
from ullage.triage.waits import waits
from ullage.triage.why import Judge


def cautions(judge: Judge, target: Target, steps: Sequence[Step]) -> Iterator[str]:
    if (way := way_of(target, steps)) is not Way.UNTOUCHED:
        yield from _of_way(target, steps, way, judge.now)
    if way is not Way.UNTOUCHED or any(isinstance(step, StopMore | RollBack) for step in steps):
        yield from _of_owners(judge, target, steps)
    for step in steps:
        yield from step.cautions
    if any(isinstance(step, DropSelector | PreferNodes) for step in steps):
        for key in {"kubernetes.io/os", "kubernetes.io/arch"} - target.model.spec.node_selector.keys():
            if len(kinds := sorted(filter(None, judge.scheduler.state.fleet.domains(key).values))) > 1:
                yield f"Its pods may then land on any of {', '.join(kinds)}."
    claims = claims_of(judge.scheduler.state, target.model) if target.kind == "Deployment" and target.running else ()
    if single := [claim.name for claim in claims if claim.access_modes == {"ReadWriteOnce"}]:
        yield f"Claim {single[0]} attaches to one node. A pod elsewhere won't start until the old ones stop."
    own = {f"{target.namespace}/{name}" for name in (target.name, target.model.workload)}
    if any(isinstance(step, RaiseQuota | RaiseThrottle | Uncordon | AddNodes) for step in steps):
        rivals = sum(
            one.count for one in _everyone(judge) if one.subject not in own and _competes(one.explanation, steps)
        )
        if rivals:
            yield f"{count(rivals, 'other waiting pod')} may take the room first."


def _of_way(target: Target, steps: Sequence[Step], way: Way, now: datetime) -> Iterator[str]:
    name = f"{target.kind} {target.name}"
    if way is Way.REMAKE:
        yield f"This field of a {target.kind} is immutable, so the command deletes it and makes it again."
        yield f"It first saves the original as {backup_name(target, now)}; `kubectl create -f` restores that."
        if target.kind == "Job" and not target.workload:
            yield "Whatever the Job has finished is done again."
    elif way is Way.IN_PLACE:
        if target.kind == "Job":
            yield "A Job's template is immutable: this frees the pods that wait now. For later ones, make it again."
        if any(isinstance(step, Lower) for step in steps):
            yield "Resizing a pod needs Kubernetes 1.33; before that, it must be made again."
    elif target.reach is Reach.FOREIGN:
        yield f"Make this change in {name}. For that kind Ullage has no command, and can't tell what restarts."
    elif not target.workload:
        yield f"The template of {name} was not read. The patch goes by its pod, and the proof by the usual strategy."
    elif not target.workload.template:
        yield "The patch is worked out from a running pod. A webhook may have made that differ from the template."
    if way is Way.ROLLOUT and 0 < len(target.running) <= target.strategy.unavailable(target.replicas):
        yield "Its rollout may stop all its running pods before their successors are ready."
    before, after = qos_class(target.model.spec), qos_class(edited(target.model.spec, steps))
    if before != after:
        yield f"Its pods go from {before} to {after}, and so are evicted sooner."


def _of_owners(judge: Judge, target: Target, steps: Sequence[Step]) -> Iterator[str]:
    name, snapshot = f"{target.kind} {target.name}", judge.snapshot
    if workload := target.workload:
        yield from managed(workload.managers, name)
        if (owner := workload.owner) and owner.controller:
            undoes = "whose next Job will wait too" if owner.kind == "CronJob" else "which may undo this"
            yield f"It belongs to {owner.kind} {owner.name}, {undoes}."
    lowered = {step.resource for step in steps if isinstance(step, Lower)}
    for kind, effect in (
        (Input.VERTICAL_AUTOSCALERS, "sets its requests, and will override this"),
        (Input.HORIZONTAL_AUTOSCALERS, "scales it by the share of its request in use, so it may add replicas"),
    ):
        if lowered and not snapshot.feed(kind).covers(target.namespace):
            yield f"Whether a {kind} acts on it is not known."
        for scaler in snapshot.index(kind).by_name(target.namespace):
            if scaler.target == (target.kind, target.name) and scaler.resources & lowered:
                yield f"{kind} {scaler.name} {effect}."


def _everyone(judge: Judge) -> list[Wait]:
    return judge.scheduler.state.recall(judge, lambda: waits(judge))


def _competes(other: Explanation, steps: Sequence[Step]) -> bool:
    for step in steps:
        match step:
            case RaiseQuota() if other.refusal and other.refusal.quota:
                wants = other.refusal.quota.identity == step.quota.identity
            case RaiseThrottle():
                wants = any(check.throttle.key == step.throttle.key for check in other.holding)
            case Uncordon() | AddNodes() if (
                other.nodes and not other.nodes.attempt.fits and not other.nodes.attempt.veto
            ):
                at = other.nodes.attempt.fleet.positions[
                    (step.like if isinstance(step, AddNodes) else step.nodes[0]).name
                ]
                against = other.nodes.misses.against(at)
                wants = all(
                    spares_a_twin(one, at) if isinstance(step, AddNodes) else isinstance(one, Cordoned)
                    for one in against
                )
            case _:
                wants = False
        if wants:
            return True
    return False
