"""Tries remedies, the cheapest first, until the workload gets through; then takes back what was not needed."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

from ullage.model.resources import MEMORY
from ullage.model.wording import format_amount
from ullage.scheduling.plugins.node_resources_fit import InsufficientResource
from ullage.triage.explainer import Explainer
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.cautions import cautions
from ullage.triage.fixes.cluster_steps import AddNodes, RetryCreate
from ullage.triage.fixes.commands import commands
from ullage.triage.fixes.kubectl import CommandLine, script
from ullage.triage.fixes.pod_steps import LowerRequest, RecreateOutdatedPods
from ullage.triage.fixes.proof import ApplyMethod, Proof, apply_method, prove
from ullage.triage.fixes.remedies import Remedies
from ullage.triage.fixes.requests import memory_in_use
from ullage.triage.fixes.step import FixStep
from ullage.triage.fixes.target import Mutability, TargetWorkload, target_of
from ullage.triage.obstacle import Obstacle
from ullage.triage.pending_workload import PendingWorkload

FixPlan = tuple[FixStep, ...]

_MOST_FIXES, _MOST_STEPS, _MOST_PLANS = 5, 4, 40
_COST_OF_RESTARTS = 2


@dataclass(frozen=True)
class Fix:
    steps: Sequence[str]
    commands: Sequence[CommandLine]
    restarts: int | None
    """Of pods that run now. None where a controller that we don't know decides."""
    cautions: Sequence[str]

    @property
    def summary(self) -> str:
        return ", and ".join(self.steps)

    @property
    def script(self) -> str:
        return script(self.commands)


@dataclass(frozen=True)
class Fixes:
    found: Sequence[Fix] = ()
    """The least invasive first."""
    notes: Sequence[str] = ()
    """Why there are none, or no more."""


def find_fixes(judge: Explainer, wait: PendingWorkload, kubectl: CommandLine = ("kubectl",)) -> Fixes:
    """Each frees every pod of the workload that waits or is missing."""
    explanation = wait.explanation
    if not explanation.blocked:
        return Fixes()
    if wait.failed_create and not (explanation.pod and wait.failed_create.is_for_pod_quota):
        return Fixes(notes=["Ullage can't try out a fix for this refusal; its message says what to change."])
    target = target_of(judge.snapshot, wait)
    remedies, ranked = Remedies(judge, target), []
    plans = _plans(judge, target, remedies)
    for plan, proof in plans:
        blind = (
            target.mutability is Mutability.FOREIGN
            and target.running
            and apply_method(target, plan) is not ApplyMethod.UNTOUCHED
        )
        restarts = None if blind else proof.restarts
        warnings = [*cautions(judge, target, plan), *(f"Not proved: {doubt}." for doubt in explanation.not_evaluated)]
        words = list(commands(target, plan, kubectl, judge.now))
        fix = Fix([step.summary for step in plan], words, restarts, list(dict.fromkeys(warnings)))
        ranked.append((_cost(plan) + _COST_OF_RESTARTS * (restarts != 0), fix))
    found = [fix for _, fix in sorted(ranked, key=lambda pair: pair[0])]
    return Fixes(found, [*remedies.withheld, *_notes(judge, target, explanation, [plan for plan, _ in plans])])


def _plans(judge: Explainer, target: TargetWorkload, remedies: Remedies) -> list[tuple[FixPlan, Proof]]:
    start: FixPlan = (RecreateOutdatedPods(),) if target.outdated and not target.why_frozen else ()
    order, tried, found = count(), list[FixPlan](), list[tuple[FixPlan, Proof]]()
    queue = [(0.0, next(order), start)]
    while queue and len(tried) < _MOST_PLANS and len(found) < _MOST_FIXES:
        plan = heapq.heappop(queue)[2]
        if plan in tried or any(_outdoes(known, plan) for known, _ in found):
            continue
        tried.append(plan)
        proof = prove(judge, target, plan)
        if stopped := proof.progress.stopped:
            for remedy in remedies(proof, proof.trial.explain(stopped), plan):
                if len(longer := _joined(plan, remedy)) <= _MOST_STEPS:
                    heapq.heappush(queue, (_cost(longer), next(order), longer))
        elif not plan:
            return [((RetryCreate(),), proof)] if target.refused_by else []
        else:
            plan, proof = _least(plan, proof, partial(prove, judge, target))
            found = [*(pair for pair in found if not _identities(plan) <= _identities(pair[0])), (plan, proof)]
    return found


def _joined(plan: FixPlan, remedy: Sequence[FixStep]) -> FixPlan:
    steps = {step.identity: step for step in plan}
    for step in remedy:
        steps[step.identity] = step.merged_with(steps[step.identity]) if step.identity in steps else step
    return tuple(steps.values())


def _least(plan: FixPlan, proof: Proof, prove: Callable[[FixPlan], Proof]) -> tuple[FixPlan, Proof]:
    """Without the steps that it can do without, and with each of the others as mild as will do."""

    def holds(before: FixPlan, behind: FixPlan, *middle: FixStep) -> bool:
        """Whatever holds is milder than all that held before it, so it is kept."""
        nonlocal plan, proof
        lesser = (*before, *middle, *behind)
        if not (lesser and (tried := prove(lesser)).succeeded):
            return False
        plan, proof = lesser, tried
        return True

    for step in sorted(plan, key=lambda step: -step.cost):
        at, doses = plan.index(step), step.smaller_steps()
        in_its_place = partial(holds, plan[:at], plan[at + 1 :])
        # A counted step is usually right as it is, which the next smaller dose shows.
        if not in_its_place() and doses and in_its_place(doses[-1]):
            bisect_left(doses, True, hi=len(doses) - 1, key=in_its_place)
    return plan, proof


def _outdoes(known: FixPlan, plan: FixPlan) -> bool:
    """It does with fewer steps; or both buy nodes, and one such fix is enough."""
    buying = all(any(isinstance(step, AddNodes) for step in steps) for steps in (known, plan))
    return buying or _identities(known) <= _identities(plan)


def _identities(plan: FixPlan) -> frozenset[Hashable]:
    return frozenset(step.identity for step in plan)


def _cost(plan: FixPlan) -> float:
    return sum(step.cost for step in plan)


def _notes(
    judge: Explainer, target: TargetWorkload, explanation: Explanation, plans: Sequence[FixPlan]
) -> Iterator[str]:
    nodes, refusal = explanation.nodes if explanation.obstacle is Obstacle.NODES else None, explanation.refusal
    nearest = [one for at in nodes.ranking.order[:1] for one in nodes.ranking.failures_on(at)] if nodes else []
    cut = any(step.identity == (LowerRequest, MEMORY) for plan in plans for step in plan)
    if (
        target.running
        and not cut
        and any(isinstance(one, InsufficientResource) and one.resource == MEMORY for one in nearest)
    ):
        measured = judge.snapshot.metrics and all(pod.key in judge.snapshot.metrics.pods for pod in target.running)
        used = f"use up to {format_amount(MEMORY, memory_in_use(judge, target))}" if measured else "are not measured"
        yield f"No safe cut in memory is enough: its running pods {used}."
    if refusal and not refusal.shortfalls:
        gate = explanation.obstacle is Obstacle.GATE and not refusal.quota
        yield "Only the controller that set a gate should lift it." if gate else "The message says what to change."
    elif nodes and nodes.result.pre_filter_message:
        yield "No change to the pod or the nodes helps until that is mended."
    elif not plans and target.kind == "DaemonSet" and nodes:
        yield "It needs room on its own node: move a pod off that, or give it a priority class so that it preempts."
    elif not plans:
        yield "No safe change was found that frees all its pods."
