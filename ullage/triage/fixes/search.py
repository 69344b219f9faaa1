"""Tries remedies, the cheapest first, until the workload gets through; then takes back what was not needed."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

from ullage.model.resources import MEMORY
from ullage.model.wording import amount
from ullage.scheduling.rules.resources import Lacks
from ullage.triage.explanation import Explanation
from ullage.triage.fixes.cautions import cautions
from ullage.triage.fixes.changes import AddNodes, Retry
from ullage.triage.fixes.commands import commands
from ullage.triage.fixes.edits import Lower, Renew
from ullage.triage.fixes.kubectl import Arguments, script
from ullage.triage.fixes.proof import Proof, Way, prove, way_of
from ullage.triage.fixes.remedies import Remedies
from ullage.triage.fixes.requests import memory_in_use
from ullage.triage.fixes.step import Step
from ullage.triage.fixes.target import Reach, Target, target_of
from ullage.triage.obstacle import Obstacle
from ullage.triage.wait import Wait
from ullage.triage.why import Judge

Plan = tuple[Step, ...]

_MOST_FIXES, _MOST_STEPS, _MOST_PLANS = 5, 4, 40
_COST_OF_RESTARTS = 2


@dataclass(frozen=True)
class Fix:
    steps: Sequence[str]
    commands: Sequence[Arguments]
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


def find_fixes(judge: Judge, wait: Wait, kubectl: Arguments = ("kubectl",)) -> Fixes:
    """Each frees every pod of the workload that waits or is missing."""
    explanation = wait.explanation
    if not explanation.blocked:
        return Fixes()
    if wait.refused and not (explanation.pod and wait.refused.is_for_pod_quota):
        return Fixes(notes=["Ullage can't try out a fix for this refusal; its message says what to change."])
    target = target_of(judge.snapshot, wait)
    remedies, ranked = Remedies(judge, target), []
    plans = _plans(judge, target, remedies)
    for plan, proof in plans:
        blind = target.reach is Reach.FOREIGN and target.running and way_of(target, plan) is not Way.UNTOUCHED
        restarts = None if blind else proof.restarts
        warnings = [*cautions(judge, target, plan), *(f"Not proved: {doubt}." for doubt in explanation.not_evaluated)]
        words = list(commands(target, plan, kubectl, judge.now))
        fix = Fix([step.summary for step in plan], words, restarts, list(dict.fromkeys(warnings)))
        ranked.append((_cost(plan) + _COST_OF_RESTARTS * (restarts != 0), fix))
    found = [fix for _, fix in sorted(ranked, key=lambda pair: pair[0])]
    return Fixes(found, [*remedies.withheld, *_notes(judge, target, explanation, [plan for plan, _ in plans])])


def _plans(judge: Judge, target: Target, remedies: Remedies) -> list[tuple[Plan, Proof]]:
    start: Plan = (Renew(),) if target.outdated and not target.frozen else ()
    order, tried, found = count(), list[Plan](), list[tuple[Plan, Proof]]()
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
            return [((Retry(),), proof)] if target.refused_by else []
        else:
            plan, proof = _least(plan, proof, partial(prove, judge, target))
            found = [*(pair for pair in found if not _identities(plan) <= _identities(pair[0])), (plan, proof)]
    return found


def _joined(plan: Plan, remedy: Sequence[Step]) -> Plan:
    steps = {step.identity: step for step in plan}
    for step in remedy:
        steps[step.identity] = step.after(steps[step.identity]) if step.identity in steps else step
    return tuple(steps.values())


def _least(plan: Plan, proof: Proof, prove: Callable[[Plan], Proof]) -> tuple[Plan, Proof]:
    """Without the steps that it can do without, and with each of the others as mild as will do."""

    def holds(before: Plan, behind: Plan, *middle: Step) -> bool:
        """Whatever holds is milder than all that held before it, so it is kept."""
        nonlocal plan, proof
        lesser = (*before, *middle, *behind)
        if not (lesser and (tried := prove(lesser)).holds):
            return False
        plan, proof = lesser, tried
        return True

    for step in sorted(plan, key=lambda step: -step.cost):
        at, doses = plan.index(step), step.milder()
        in_its_place = partial(holds, plan[:at], plan[at + 1 :])
        # A counted step is usually right as it is, which the next smaller dose shows.
        if not in_its_place() and doses and in_its_place(doses[-1]):
            bisect_left(doses, True, hi=len(doses) - 1, key=in_its_place)
    return plan, proof


def _outdoes(known: Plan, plan: Plan) -> bool:
    """It does with fewer steps; or both buy nodes, and one such fix is enough."""
    buying = all(any(isinstance(step, AddNodes) for step in steps) for steps in (known, plan))
    return buying or _identities(known) <= _identities(plan)


def _identities(plan: Plan) -> frozenset[Hashable]:
    return frozenset(step.identity for step in plan)


def _cost(plan: Plan) -> float:
    return sum(step.cost for step in plan)


def _notes(judge: Judge, target: Target, explanation: Explanation, plans: Sequence[Plan]) -> Iterator[str]:
    nodes, refusal = explanation.nodes if explanation.obstacle is Obstacle.NODES else None, explanation.refusal
    nearest = [one for at in nodes.misses.order[:1] for one in nodes.misses.against(at)] if nodes else []
    cut = any(step.identity == (Lower, MEMORY) for plan in plans for step in plan)
    if target.running and not cut and any(isinstance(one, Lacks) and one.resource == MEMORY for one in nearest):
        measured = judge.snapshot.metrics and all(pod.key in judge.snapshot.metrics.pods for pod in target.running)
        used = f"use up to {amount(MEMORY, memory_in_use(judge, target))}" if measured else "are not measured"
        yield f"No safe cut in memory is enough: its running pods {used}."
    if refusal and not refusal.shortfalls:
        gate = explanation.obstacle is Obstacle.GATE and not refusal.quota
        yield "Only the controller that set a gate should lift it." if gate else "The message says what to change."
    elif nodes and nodes.attempt.veto:
        yield "No change to the pod or the nodes helps until that is mended."
    elif not plans and target.kind == "DaemonSet" and nodes:
        yield "It needs room on its own node: move a pod off that, or give it a priority class so that it preempts."
    elif not plans:
        yield "No safe change was found that frees all its pods."
