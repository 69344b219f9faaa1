"""Tries remedies, the cheapest first, until the workload gets through; then takes back what was not needed."""

import heapq
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from ullage.model.resources import MEMORY
from ullage.model.wording import amount
from ullage.scheduling.rules.resources import Lacks
from ullage.triage.fixes.cautions import cautions
from ullage.triage.fixes.changes import AddNodes, Retry
from ullage.triage.fixes.commands import commands, script
from ullage.triage.fixes.edits import Renew
from ullage.triage.fixes.proof import prove, replaced, way_of
from ullage.triage.fixes.remedies import Remedies
from ullage.triage.fixes.requests import memory_in_use
from ullage.triage.fixes.step import Arguments, Step
from ullage.triage.fixes.target import Target, target_of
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
    restarts: int
    """Of pods that run now."""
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
    target = target_of(judge.snapshot, wait)
    if target is None or (wait.refused and not wait.refused.is_for_pod_quota):
        return Fixes(notes=["The cause is not one that Ullage can try out; the message says what to change."])
    remedies = Remedies(judge, target)
    ranked = []
    for plan in _plans(judge, target, remedies):
        restarts = sum(bool(pod.node) for pod in replaced(target, way_of(target, plan)))
        warnings = [*cautions(judge, target, plan), *(f"Not proved: {doubt}." for doubt in explanation.not_evaluated)]
        words = list(commands(target, plan, kubectl, judge.now))
        fix = Fix([step.summary for step in plan], words, restarts, list(dict.fromkeys(warnings)))
        ranked.append((_cost(plan) + _COST_OF_RESTARTS * bool(restarts), fix))
    found = [fix for _, fix in sorted(ranked, key=lambda pair: pair[0])][:_MOST_FIXES]
    return Fixes(found, [*remedies.withheld, *_notes(judge, target, wait, found)])


def _plans(judge: Judge, target: Target, remedies: Remedies) -> list[Plan]:
    start: Plan = (Renew(),) if target.outdated else ()
    order, tried, found = count(), list[Plan](), list[Plan]()
    queue = [(0.0, next(order), start)]
    while queue and len(tried) < _MOST_PLANS and len(found) < _MOST_FIXES:
        plan = heapq.heappop(queue)[2]
        if plan in tried or any(_outdoes(known, plan) for known in found):
            continue
        tried.append(plan)
        proof = prove(judge, target, plan)
        if (stopped := proof.progress.stopped) is None:
            if not plan:
                return [(Retry(),)] if target.refused_by else []
            found.append(_least(plan, lambda lesser: bool(lesser) and prove(judge, target, lesser).holds))
            continue
        for remedy in remedies(proof, proof.trial.explain(stopped), plan):
            if len(longer := _joined(plan, remedy)) <= _MOST_STEPS:
                heapq.heappush(queue, (_cost(longer), next(order), longer))
    distinct = {_identities(plan): plan for plan in reversed(found)}
    return [plan for own, plan in reversed(distinct.items()) if not any(other < own for other in distinct)]


def _joined(plan: Plan, remedy: Sequence[Step]) -> Plan:
    steps = {step.identity: step for step in plan}
    return tuple(
        (steps | {s.identity: s.after(steps[s.identity]) if s.identity in steps else s for s in remedy}).values()
    )


def _least(plan: Plan, holds: Callable[[Plan], bool]) -> Plan:
    """Without the steps that it can do without, and with each of the others as mild as will do."""
    for step in sorted(plan, key=lambda step: -step.cost):
        at = plan.index(step)
        before, behind = plan[:at], plan[at + 1 :]
        if holds(before + behind):
            plan = before + behind
            continue
        doses = [*step.milder(), step]
        low, high = 0, len(doses) - 1
        while low < high:
            # A counted step is usually right as it is, which one try shows.
            middle = high - 1 if high == len(doses) - 1 else (low + high) // 2
            low, high = (low, middle) if holds((*before, doses[middle], *behind)) else (middle + 1, high)
        plan = (*before, doses[high], *behind)
    return plan


def _outdoes(known: Plan, plan: Plan) -> bool:
    """It does with fewer steps; or both buy nodes, and one such fix is enough."""
    buying = all(any(isinstance(step, AddNodes) for step in steps) for steps in (known, plan))
    return buying or _identities(known) <= _identities(plan)


def _identities(plan: Plan) -> frozenset[Hashable]:
    return frozenset(step.identity for step in plan)


def _cost(plan: Plan) -> float:
    return sum(step.cost for step in plan)


def _notes(judge: Judge, target: Target, wait: Wait, found: Sequence[Fix]) -> Iterator[str]:
    explanation, nodes = wait.explanation, wait.explanation.nodes
    if explanation.obstacle is Obstacle.NODES and nodes and nodes.misses.order and target.running:
        lacking = [one for one in nodes.misses.against(nodes.misses.order[0]) if isinstance(one, Lacks)]
        if any(one.resource == MEMORY for one in lacking) and not any("memory" in fix.summary for fix in found):
            measured = judge.snapshot.metrics and all(pod.key in judge.snapshot.metrics.pods for pod in target.running)
            used = f"use up to {amount(MEMORY, memory_in_use(judge, target))}" if measured else "are not measured"
            yield f"No safe cut in memory is enough: its running pods {used}."
    if explanation.obstacle is Obstacle.GATE and explanation.refusal and not explanation.refusal.quota:
        yield "Only the controller that set a gate should lift it."
    elif nodes and nodes.attempt.veto and explanation.obstacle is Obstacle.NODES:
        yield "No change to the pod or the nodes helps until that is mended."
    elif not found:
        yield "No safe change was found that frees all its pods."
