"""Which single nodes, or zones, the cluster could not lose."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ullage import compat
from ullage.model.node import Node
from ullage.model.placement import HOSTNAME, ZONE
from ullage.model.pod import Pod
from ullage.model.wording import join_some, pluralize
from ullage.quota.admission import AdmissionVerdict
from ullage.scheduling.scheduler import Scheduler
from ullage.triage import not_evaluated as doubts
from ullage.triage.pods import equivalence_key
from ullage.whatif.fork import Fork, no_progress
from ullage.whatif.nodes import lose_nodes, until_deleted
from ullage.whatif.outcome import WhatIfOutcome, verdict_suffix
from ullage.whatif.placement import ProgressCallback
from ullage.whatif.plan import Caution, is_node_bound, new_plan, recreated


class FailureResult(NamedTuple):
    name: str
    survives: bool | None
    stranded: int
    summary: str
    borderline: bool = False


class FailureReport(NamedTuple):
    domain: str
    tried: int
    losses: Sequence[FailureResult]
    """Those that it would not survive, or may not, the worst first."""
    not_evaluated: Sequence[str]
    all_cautions: Sequence[Caution]

    @property
    def survives(self) -> bool | None:
        if any(loss.survives is False for loss in self.losses):
            return False
        return None if self.not_evaluated else True

    def __str__(self) -> str:
        if fatal := [loss.name for loss in self.losses if loss.survives is False]:
            some = f"any of these {len(fatal):,} {self.domain}s" if fatal[1:] else fatal[0]
            return f"Losing {f'any {self.domain}' if 1 < len(fatal) == self.tried else some} would strand pods"
        if self.not_evaluated:
            return f"Can't tell for every {self.domain}: {self.not_evaluated[0]}"
        tightly = ", some tightly" * bool(self.losses)
        return f"Survives the loss of any one of {pluralize(self.tried, self.domain)}{tightly}{verdict_suffix(self.all_cautions)}"  # noqa: E501


def simulate_failures(fork: Fork, domain: str, watch: ProgressCallback = no_progress) -> FailureReport:
    groups: dict[str, list[Node]] = defaultdict(list)
    for name, node in sorted(fork.snapshot.nodes.items()):
        groups[name if domain == "node" else node.zone].append(node)
    unknown = list(doubts.of_nodes(fork.snapshot))
    if zoneless := groups.pop("", None):
        unknown.append(f"{len(zoneless):,} of the nodes have no zone")
    if not (groups or unknown):
        unknown.append("there are no nodes")
    losses, screen = [], _Screen(fork)
    for done, (name, nodes) in enumerate(groups.items()):
        watch(done / len(groups))
        if domain == "node" and screen.is_harmless(nodes[0]):
            continue
        lose_nodes(plan := new_plan(fork.explainer), nodes)
        outcome = fork.play(plan, partial(_within, watch, done, len(groups)))
        unknown += outcome.not_evaluated
        if not outcome.fits or outcome.borderline:
            losses.append(
                FailureResult(name, outcome.fits, len(outcome.unplaced), _summary(outcome), outcome.borderline)
            )
    losses.sort(key=lambda loss: (-loss.stranded, loss.survives is True, loss.name))
    return FailureReport(domain, len(groups), losses, list(dict.fromkeys(unknown)), [*_hitches(fork, domain)])


def _hitches(fork: Fork, domain: str) -> Iterator[Caution]:
    """Once for all the losses, each of which has its share of them."""
    pods = [pod for pod in fork.snapshot.by_node if pod.node and not pod.deleted]
    if bare := sorted(pod.key for pod in pods if not (pod.controller or is_node_bound(pod))):
        yield Caution(f"{pluralize(len(bare), 'bare pod')} would go for good with the {domain}: {join_some(bare)}")
    sizes = Counter(node.zone for node in fork.snapshot.nodes.values())
    yield from until_deleted(pods, {HOSTNAME, *[ZONE] * (domain == "zone" or 1 in sizes.values())})


def _summary(outcome: WhatIfOutcome) -> str:
    if not outcome.unplaced:
        return outcome.verdict
    sizes = Counter((fate.pod.namespace, fate.pod.workload) for fate in outcome.unplaced)
    worst = max(outcome.unplaced, key=lambda fate: sizes[fate.pod.namespace, fate.pod.workload])
    others = f"; and {pluralize(len(sizes) - 1, 'other workload')}" * (len(sizes) > 1)
    return f"{worst.pod.namespace}/{worst.pod.workload}: {outcome.run.trial.explain(worst.admission).cause}{others}"


def _within(watch: ProgressCallback, done: int, whole: int, share: float) -> None:
    watch((done + share) / whole)


class _Screen:
    """Spares most nodes a simulation.

    If each of a node's pods could go to more other nodes than there are pods to place, then however the others
    fall, one of those is untouched for it. That fails where their rules reach beyond a node to each other.
    """

    def __init__(self, fork: Fork) -> None:
        self._judge, self._choices = fork.explainer, dict[Hashable, int]()
        self._waiting = new_plan(fork.explainer).queue

    def is_harmless(self, node: Node) -> bool:
        judge = self._judge
        present = judge.snapshot.by_node.group(node.name).values()
        pods = [pod for pod in present if pod.controller and not (is_node_bound(pod) or pod.deleted)]
        without = judge.scheduler.fork()
        for pod in present:
            without.evict(pod)
        for pod in pods:
            spec = pod.spec
            shunning = (term for term in spec.affinity.pod_anti_affinity.required if term.topology_key != HOSTNAME)
            rules = [term.label_selector for term in (*spec.affinity.pod_affinity.required, *shunning)]
            rules += [rule.label_selector for rule in spec.spread if rule.is_hard]
            selectors = [selector for selector in rules if selector is not None]
            if any(one.matches(other.labels) for one in selectors for other in pods if other is not pod):
                return False
            if any(rule.min_domains for rule in spec.spread):
                return False
            if (key := equivalence_key(pod)) not in self._choices or rules or pod.claims:
                self._choices[key] = self._nodes_for(pod, without)
            # One of them may be this node, and one the node that was emptied when they were counted.
            if self._choices[key] <= len(pods) + 1:
                return False
        return True

    def _nodes_for(self, pod: Pod, scheduler: Scheduler) -> int:
        """Zero if anything else than room has a say."""
        judge, door = self._judge, self._judge.admission_to(pod.namespace)
        door.refund(pod)
        admission = door.create(recreated(pod))
        decisions = scheduler.decisions(admission.pod)
        limited = door.quotas or any(decision.checks for decision in decisions)
        unknown = [
            *judge.doubts(admission.pod, decisions),
            *doubts.of_creation(judge.snapshot, pod, judge.assumptions.sidecars),
        ]
        rivals = limited and any(one.template.namespace == pod.namespace or decisions for one in self._waiting)
        if unknown or rivals or admission.verdict not in (AdmissionVerdict.ADMITTED, AdmissionVerdict.RELEASED):
            return 0
        attempt = scheduler.evaluate(admission.pod, scored=False)
        return int(np.count_nonzero(attempt.feasible)) if attempt.fits else 0


# Names from the first release.
Loss = FailureResult
Survey = FailureReport
compat.keep_old_attributes(FailureReport, hitches="all_cautions")
compat.keep_old_attributes(FailureResult, tight="borderline")
