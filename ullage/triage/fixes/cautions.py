"""What to know before pasting a fix."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ullage.model.requests import qos_class
from ullage.model.wording import pluralize
from ullage.scheduling.plugins.node_unschedulable import NodeCordoned
from ullage.scheduling.plugins.volume_claims import pod_claims
from ullage.sources.kinds import HORIZONTAL_POD_AUTOSCALER, VERTICAL_POD_AUTOSCALER
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.cluster_steps import AddNodes, RaiseQuota, RaiseThrottle, Uncordon
from ullage.triage.fixes.commands import backup_name
from ullage.triage.fixes.pod_steps import DropSelector, LowerRequest, RelaxNodeAffinity
from ullage.triage.fixes.proof import ApplyMethod, apply_method, edited
from ullage.triage.fixes.remedies import spares_a_twin
from ullage.triage.fixes.rollout_steps import RaiseMaxUnavailable, RollBack
from ullage.triage.fixes.step import FixStep, manager_cautions
from ullage.triage.fixes.target import Mutability, TargetWorkload
from ullage.triage.pending import pending_workloads
from ullage.triage.pending_workload import PendingWorkload


def cautions(judge: Explainer, target: TargetWorkload, steps: Sequence[FixStep]) -> Iterator[str]:
    if (way := apply_method(target, steps)) is not ApplyMethod.UNTOUCHED:
        yield from _of_way(target, steps, way, judge.now)
    if way is not ApplyMethod.UNTOUCHED or any(isinstance(step, RaiseMaxUnavailable | RollBack) for step in steps):
        yield from _of_owners(judge, target, steps)
    for step in steps:
        yield from step.cautions
    if any(isinstance(step, DropSelector | RelaxNodeAffinity) for step in steps):
        for key in {"kubernetes.io/os", "kubernetes.io/arch"} - target.example_pod.spec.node_selector.keys():
            if len(kinds := sorted(filter(None, judge.scheduler.state.node_table.domains(key).values))) > 1:
                yield f"Its pods may then land on any of {', '.join(kinds)}."
    claims = (
        pod_claims(judge.scheduler.state, target.example_pod) if target.kind == "Deployment" and target.running else ()
    )
    if single := [claim.name for claim in claims if claim.access_modes == {"ReadWriteOnce"}]:
        yield f"Claim {single[0]} attaches to one node. A pod elsewhere won't start until the old ones stop."
    own = {f"{target.namespace}/{name}" for name in (target.name, target.example_pod.workload)}
    if any(isinstance(step, RaiseQuota | RaiseThrottle | Uncordon | AddNodes) for step in steps):
        rivals = sum(
            one.count for one in _everyone(judge) if one.subject not in own and _competes(one.explanation, steps)
        )
        if rivals:
            yield f"{pluralize(rivals, 'other waiting pod')} may take the room first."


def _of_way(target: TargetWorkload, steps: Sequence[FixStep], way: ApplyMethod, now: datetime) -> Iterator[str]:
    name = f"{target.kind} {target.name}"
    if way is ApplyMethod.REMAKE:
        yield f"This field of a {target.kind} is immutable, so the command deletes it and makes it again."
        yield f"It first saves the original as {backup_name(target, now)}; `kubectl create -f` restores that."
        if target.kind == "Job" and not target.workload:
            yield "Whatever the Job has finished is done again."
    elif way is ApplyMethod.IN_PLACE:
        if target.kind == "Job":
            yield "A Job's template is immutable: this frees the pods that wait now. For later ones, make it again."
        if any(isinstance(step, LowerRequest) for step in steps):
            yield "Resizing a pod needs Kubernetes 1.33; before that, it must be made again."
    elif target.mutability is Mutability.FOREIGN:
        yield f"Make this change in {name}. For that kind Ullage has no command, and can't tell what restarts."
    elif not target.workload:
        yield f"The template of {name} was not read. The patch goes by its pod, and the proof by the usual strategy."
    elif not target.workload.template:
        yield "The patch is worked out from a running pod. A webhook may have made that differ from the template."
    if way is ApplyMethod.ROLLOUT and 0 < len(target.running) <= target.strategy.unavailable(target.replicas):
        yield "Its rollout may stop all its running pods before their successors are ready."
    before, after = qos_class(target.example_pod.spec), qos_class(edited(target.example_pod.spec, steps))
    if before != after:
        yield f"Its pods go from {before} to {after}, and so are evicted sooner."


def _of_owners(judge: Explainer, target: TargetWorkload, steps: Sequence[FixStep]) -> Iterator[str]:
    name, snapshot = f"{target.kind} {target.name}", judge.snapshot
    if workload := target.workload:
        yield from manager_cautions(workload.managers, name)
        if (owner := workload.owner) and owner.controller:
            undoes = "whose next Job will wait too" if owner.kind == "CronJob" else "which may undo this"
            yield f"It belongs to {owner.kind} {owner.name}, {undoes}."
    lowered = {step.resource for step in steps if isinstance(step, LowerRequest)}
    for kind, effect in (
        (VERTICAL_POD_AUTOSCALER, "sets its requests, and will override this"),
        (HORIZONTAL_POD_AUTOSCALER, "scales it by the share of its request in use, so it may add replicas"),
    ):
        if lowered and not snapshot.sync_status(kind).covers(target.namespace):
            yield f"Whether a {kind} acts on it is not known."
        for scaler in snapshot.index(kind).by_name(target.namespace):
            if scaler.target == (target.kind, target.name) and scaler.resources & lowered:
                yield f"{kind} {scaler.name} {effect}."


def _everyone(judge: Explainer) -> list[PendingWorkload]:
    return judge.scheduler.state.memoize(judge, lambda: pending_workloads(judge))


def _competes(other: Explanation, steps: Sequence[FixStep]) -> bool:
    for step in steps:
        match step:
            case RaiseQuota() if other.refusal and other.refusal.quota:
                wants = other.refusal.quota.identity == step.quota.identity
            case RaiseThrottle():
                wants = any(check.throttle.key == step.throttle.key for check in other.holding)
            case Uncordon() | AddNodes() if (
                other.nodes and not other.nodes.result.fits and not other.nodes.result.pre_filter_message
            ):
                at = other.nodes.result.node_table.positions[
                    (step.like if isinstance(step, AddNodes) else step.nodes[0]).name
                ]
                against = other.nodes.ranking.failures_on(at)
                wants = all(
                    spares_a_twin(one, at) if isinstance(step, AddNodes) else isinstance(one, NodeCordoned)
                    for one in against
                )
            case _:
                wants = False
        if wants:
            return True
    return False
