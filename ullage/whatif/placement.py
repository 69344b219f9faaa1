"""Plays the controllers and the scheduler on a plan, until no pod can move."""

import heapq
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ullage import compat
from ullage.model.pod import Pod
from ullage.quota.admission import AdmissionResult, AdmissionVerdict
from ullage.scheduling.preemption import simulate_preemption
from ullage.scheduling.profile import without_slow_scores
from ullage.triage import not_evaluated as doubts
from ullage.triage.explainer import Explainer
from ullage.triage.trial import Trial
from ullage.whatif.plan import QueuedPod, QueueReason, is_static, replacements

ProgressCallback = Callable[[float], None]
"""Is told the share that is done, and may raise to cancel."""
_SCORINGS = 100
"""Up to so many replicas, each is scored for. More share that many scorings, unless the scheduler packs."""
_MANY_WORKLOADS, _BRISK_ROUND = 300, 8
"""Past that, scores are simplified, and one scoring serves so many replicas."""


class PodResult(NamedTuple):
    queued: QueuedPod
    admission: AdmissionResult
    pod: Pod
    """With its node, if it has got one."""
    nodes_not_evaluated: bool = False
    """It passes its throttles, and the nodes can't be judged for it."""

    @property
    def is_stopped(self) -> bool:
        return (
            not (self.pod.node and self.admission.verdict is not AdmissionVerdict.FORBIDDEN)
            and not self.nodes_not_evaluated
        )


class Victim(NamedTuple):
    pod: Pod
    preemptor: str


@dataclass
class PlacementRun:
    explainer: Explainer
    watch: ProgressCallback
    seed: int = 0
    """With 0, ties go to the first node by name and pods come in the order given. Others break both otherwise."""
    preempts: bool = True
    has_simplified_scores: bool = False
    results: dict[str, PodResult] = field(default_factory=dict)
    victims: list[Victim] = field(default_factory=list)
    not_evaluated: dict[str, list[str]] = field(default_factory=dict)
    """By the key of the first pod of a kind."""

    def __post_init__(self) -> None:
        self.trial, self._order = Trial(self.explainer), count()
        self._queue: list[tuple[bool, int, int, list[PodResult]]] = []
        self._random = random.Random(self.seed)
        if self.seed:
            size = len(self.trial.scheduler.state.node_table)
            self.trial.scheduler.tie_break_ranks = (
                -np.arange(size) if self.seed == 1 else np.array(self._random.sample(range(size), size))
            )

    def run(self, gone: Sequence[Pod], arrivals: Sequence[QueuedPod], *, roughly: bool = False) -> None:
        """`roughly` is for where only the number placed matters."""
        for pod in gone:
            self.trial.remove(pod)
        self._admit(arrivals)
        if len(self._queue) > _MANY_WORKLOADS:
            self.trial.scheduler.profile, self.has_simplified_scores = (
                without_slow_scores(self.trial.scheduler.profile),
                True,
            )
        stopped: dict[str, list[list[PodResult]]] = defaultdict(list)
        """By the namespace that a spread counts in; affinity may reach any."""
        done = 0
        while self._queue:
            self.watch(min(1.0, done / len(arrivals)))
            replicas, victims = heapq.heappop(self._queue)[-1], len(self.victims)
            left = self._schedule(replicas, roughly)
            done += len(replicas) - len(left)
            # An eviction may free room for any pod. A placement helps only those that mind their neighbours.
            if len(self.victims) > victims:
                self._retry(stopped.values(), lambda _: True)
            elif len(left) < len(replicas):
                self._retry([stopped[replicas[0].pod.namespace], stopped[""]], partial(_minds, replicas[0].pod))
            if left:
                stopped["" if left[0].pod.spec.affinity.pod_affinity.required else left[0].pod.namespace].append(left)

    def _retry(self, shelves: Iterable[list[list[PodResult]]], helped: Callable[[Pod], bool]) -> None:
        for shelf in shelves:
            runs, shelf[:] = shelf[:], []
            for run in runs:
                (self._enqueue if helped(run[0].pod) else shelf.append)(run)

    def _admit(self, arrivals: Sequence[QueuedPod]) -> None:
        runs = [list(run) for _, run in groupby(arrivals, key=lambda one: (id(one.template), one.reason))]
        if self.seed:
            moved = [run for run in runs if run[0].reason is QueueReason.DISPLACED]
            self._random.shuffle(moved)
            runs = [moved.pop() if run[0].reason is QueueReason.DISPLACED else run for run in runs]
            # A controller that has been refused backs off, and so may well come last.
            runs.sort(key=lambda run: run[0].reason is QueueReason.WAITING and not run[0].existing_pod)
        for run in runs:
            door, fates = self.trial.door(run[0].template.namespace), []
            for arrival in run:
                admission = (
                    door.try_ungate(arrival.existing_pod) if arrival.existing_pod else door.create(arrival.template)
                )
                pod = admission.pod if arrival.existing_pod else replace(admission.pod, name=arrival.name)
                self.results[arrival.key] = fate = PodResult(
                    arrival, admission, replace(pod, node="") if pod.node else pod
                )
                fates += [fate] * (admission.verdict in (AdmissionVerdict.ADMITTED, AdmissionVerdict.RELEASED))
            self._note_doubts(self.results[run[0].key])
            if fates:
                self._enqueue(fates)

    def _note_doubts(self, fate: PodResult) -> None:
        judge, pod = self.explainer, fate.admission.pod
        unknown = [*fate.admission.errors, *judge.doubts(pod, self.trial.scheduler.decisions(pod))]
        unknown += (
            () if fate.queued.existing_pod else doubts.of_creation(judge.snapshot, pod, judge.assumptions.sidecars)
        )
        if unknown:
            self.not_evaluated[fate.queued.key] = unknown

    def _enqueue(self, replicas: list[PodResult]) -> None:
        """A new node's DaemonSet pods are there before it is ready for any other."""
        first = replicas[0]
        heapq.heappush(
            self._queue,
            (first.queued.reason is not QueueReason.DAEMON, -first.pod.priority, next(self._order), replicas),
        )

    def _schedule(self, replicas: list[PodResult], roughly: bool) -> list[PodResult]:
        """Gives those that are stopped."""
        scheduler, first = self.trial.scheduler, replicas[0].admission.pod
        if (modelled := self.explainer.as_modelled(first)) is None:
            passing = len(self.trial.past_throttles([fate.pod for fate in replicas]))
            self.results |= {fate.queued.key: fate._replace(nodes_not_evaluated=True) for fate in replicas[:passing]}
            return replicas[passing:]
        pods = [replace(fate.pod, spec=modelled.spec, node=first.node) for fate in replicas]
        at_once = None if roughly else 1 if self.explainer.assumptions.packing else -(-len(pods) // _SCORINGS)
        at_once = at_once and max(at_once, _BRISK_ROUND * self.has_simplified_scores)
        placed = scheduler.place(pods, at_once)
        while len(placed) < len(pods) and (node := self._preempt(pods[len(placed)])) is not None:
            placed.append(scheduler.bind(pods[len(placed)], node))
            placed += scheduler.place(pods[len(placed) :], at_once)
            self.watch(0)
        for fate, pod in zip(replicas, placed, strict=False):
            self.results[fate.queued.key] = fate._replace(pod=replace(fate.pod, node=pod.node, nominated_node=""))
        return replicas[len(placed) :]

    def _preempt(self, pod: Pod) -> int | None:
        scheduler, snapshot = self.trial.scheduler, self.explainer.snapshot
        lowest = scheduler.state.memoize(
            "lowest priority", lambda: min([one.spec.priority or 0 for one in snapshot.by_node], default=0)
        )
        if (
            not self.preempts
            or pod.node
            or pod.priority <= lowest
            or (failed := scheduler.evaluate(pod)).pre_filter_message
        ):
            return None
        found = simulate_preemption(scheduler.state, pod, scheduler.profile, failed)
        if not (found.choices or found.under_way):
            return None
        victims = found.under_way or (self._random.choice(found.choices) if self.seed else found.choices[0]).victims
        for victim in victims:
            self.trial.remove(victim)
            self.results.pop(victim.key, None)
            self.victims.append(Victim(victim, pod.key))
        self._admit(
            replacements(
                (one for one in victims if one.controller and not (one.deleted or is_static(one))),
                QueueReason.PREEMPTED,
            )
        )
        if found.under_way:
            return best[0] if (best := scheduler.evaluate(pod).best) else self._preempt(pod)
        return scheduler.state.node_table.positions[victims[0].node]


def _minds(neighbour: Pod, pod: Pod) -> bool:
    selectors = [term.label_selector for term in pod.spec.affinity.pod_affinity.required]
    selectors += [rule.label_selector for rule in pod.spec.spread if rule.is_hard]
    return any(selector and selector.matches(neighbour.labels) for selector in selectors)


# Names from the first release.
Fate = PodResult
Settling = PlacementRun
compat.keep_old_attributes(PlacementRun, fates="results")
compat.keep_old_attributes(PodResult, arrival="queued", unjudged="nodes_not_evaluated")
