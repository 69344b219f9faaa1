"""DefaultPreemption: which pods of lower priority would have to go."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice

from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import total
from ullage.model.snapshot import Input
from ullage.model.workload import Budget
from ullage.scheduling.attempt import Attempt, objections
from ullage.scheduling.columns import Mask, positions
from ullage.scheduling.profile import Profile
from ullage.scheduling.rules.resources import REQUESTED, Lacks
from ullage.scheduling.state import EVERY_POD, State


class Eviction(Record, frozen=True):
    node: str
    victims: tuple[Pod, ...]
    """The most important first."""
    over_budget: int
    """How many of them a PodDisruptionBudget protects, which the scheduler overrides if it must."""


class Preemption(Record, frozen=True):
    choices: tuple[Eviction, ...] = ()
    """Those that the scheduler likes equally well."""
    why_not: str = ""
    sampled: bool = False
    """So many nodes would do that the scheduler looks at a random part of them."""


class _Below(Record, frozen=True):
    priority: int

    shelves = (EVERY_POD,)

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        return pod.requests if pod.priority < self.priority else {}


def preemption(state: State, pod: Pod, profile: Profile, failed: Attempt) -> Preemption:
    if pod.spec.preemption_policy == "Never":
        return Preemption(why_not="its preemptionPolicy is Never")
    hopeful = _hopeful(failed)
    if failed.veto or not hopeful.any():
        return Preemption(why_not="what bars it is not something that an eviction lifts")
    if not (evictable := state.tally(_Below(pod.priority))):
        return Preemption(why_not=f"no pod has a lower priority than {pod.priority:,}")
    enough = max(100, int(hopeful.sum()) // 10)
    for lacks in failed.objections:
        if isinstance(lacks, Lacks):
            hopeful = hopeful & ~(lacks.nodes & (lacks.free + evictable.get(lacks.resource, 0) < lacks.wanted))
    search = _Search(state, pod, profile, failed)
    found = list(islice(filter(None, map(search.eviction, positions(hopeful))), enough + 1))
    if not found:
        return Preemption(why_not="evicting every pod of lower priority would free no node enough")
    least = min(map(_harm, found))
    return Preemption(tuple(one for one in found if _harm(one) == least), sampled=len(found) > enough)


def _hopeful(failed: Attempt) -> Mask:
    hopeful = failed.fleet.all
    for objection, first in failed.first_objections():
        hopeful = hopeful & ~(first & objection.beyond_preemption)
    return hopeful


def _harm(eviction: Eviction) -> tuple[float, ...]:
    priorities = [victim.priority for victim in eviction.victims]
    weight = sum(priority + 2**31 for priority in priorities)
    return eviction.over_budget, priorities[0], weight, len(priorities), -_importance(eviction.victims[0])[1]


def _importance(pod: Pod) -> tuple[int, float]:
    """Sorts the most important first."""
    return -pod.priority, pod.started.timestamp() if pod.started else float("inf")


class _Search:
    """Most victims only give back resources, which is arithmetic. The filters run again for the few that do more."""

    def __init__(self, state: State, pod: Pod, profile: Profile, failed: Attempt) -> None:
        self._state, self._pod, self._profile, self._failed = state, pod, profile, failed
        probe = state.fork()
        objections(probe, pod, profile)
        self._censuses = probe.consulted - {REQUESTED}

    def eviction(self, node: int) -> Eviction | None:
        state, against = self._state, [one for one in self._failed.objections if one.nodes[node]]
        lower = sorted((one for one in state.pods_on(node) if one.priority < self._pod.priority), key=_importance)
        notable = {one.key: one for one in lower if any(census.weigh(one) for census in self._censuses)}
        freed = total(one.requests for one in lower)
        needed = {one.resource: one.wanted - int(one.free[node]) for one in against if isinstance(one, Lacks)}
        spare = {resource: freed.get(resource, 0) - amount for resource, amount in needed.items()}

        @cache
        def passes_without(keys: frozenset[str]) -> bool:
            left = against
            if keys:
                fork = state.fork()
                for key in keys:
                    fork.remove(notable[key])
                left = objections(fork, self._pod, self._profile)
            return not any(one.nodes[node] and not isinstance(one, Lacks) for one in left)

        gone = frozenset(notable)
        if min(spare.values(), default=0) < 0 or not passes_without(gone):
            return None
        protected, victims = {one.key for one in self._protected(lower)}, []
        for one in sorted(lower, key=lambda one: one.key not in protected):
            after = {resource: amount - one.requests.get(resource, 0) for resource, amount in spare.items()}
            if min(after.values(), default=0) >= 0 and passes_without(gone - {one.key}):
                spare, gone = after, gone - {one.key}
            else:
                victims.append(one)
        over_budget = sum(one.key in protected for one in victims)
        name = state.fleet.nodes[node].name
        return Eviction(name, tuple(sorted(victims, key=_importance)), over_budget) if victims else None

    def _protected(self, pods: Sequence[Pod]) -> Iterator[Pod]:
        """Those that a budget would have no disruption left for, if all of them went in this order."""
        spent: Counter[str] = Counter()
        for pod in pods:
            budgets: list[Budget] = [
                budget
                for budget in self._state.snapshot.index(Input.BUDGETS).group(pod.namespace).values()
                if pod.labels and str(budget.selector or "") and budget.selector.matches(pod.labels)
                if pod.name not in budget.disrupted
            ]
            spent.update(budget.key for budget in budgets)
            if any(spent[budget.key] > budget.allowed for budget in budgets):
                yield pod
