"""DefaultPreemption: which pods of lower priority would have to go."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.workload import PodDisruptionBudget
from ullage.scheduling.columns import Mask, positions
from ullage.scheduling.cycle import ScheduleResult, run_filters
from ullage.scheduling.plugins.resources import REQUESTED, InsufficientResource
from ullage.scheduling.profile import Profile
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import POD_DISRUPTION_BUDGET


class PreemptionCandidate(Record, frozen=True):
    node: str
    victims: tuple[Pod, ...]
    """The most important first."""
    over_budget: int
    """How many of them a PodDisruptionBudget protects, which the scheduler overrides if it must."""


class PreemptionResult(Record, frozen=True):
    choices: tuple[PreemptionCandidate, ...] = ()
    """Those that the scheduler likes equally well."""
    why_not: str = ""
    sampled: bool = False
    """So many nodes would do that the scheduler looks at a random part of them."""
    under_way: tuple[Pod, ...] = ()
    """Earlier victims that are still terminating. Until they have gone it evicts no more."""


def simulate_preemption(state: ClusterState, pod: Pod, profile: Profile, failed: ScheduleResult) -> PreemptionResult:
    if pod.spec.preemption_policy == "Never":
        return PreemptionResult(why_not="its preemptionPolicy is Never")
    hopeful = _hopeful(failed)
    if failed.pre_filter_message or not hopeful.any():
        return PreemptionResult(why_not="what bars it is not something that an eviction lifts")
    own = state.node_table.positions.get(pod.nominated_node)
    neighbours = state.pods_on(own) if own is not None and hopeful[own] else ()
    if leaving := tuple(one for one in neighbours if one.deleted and one.priority < pod.priority):
        return PreemptionResult(under_way=leaving)
    search, enough = _Search(state, pod, profile, failed), max(100, int(hopeful.sum()) // 10)
    found = list(islice(filter(None, map(search.eviction, positions(hopeful))), enough + 1))
    if not (found or search.met_lower):
        return PreemptionResult(why_not=f"no pod in its way has a lower priority than {pod.priority:,}")
    if not found:
        return PreemptionResult(why_not="evicting every pod of lower priority would free no node enough")
    least = min(map(_harm, found))
    return PreemptionResult(tuple(one for one in found if _harm(one) == least), sampled=len(found) > enough)


def _hopeful(failed: ScheduleResult) -> Mask:
    hopeful = failed.node_table.all
    for objection, first in failed.reported_failures():
        hopeful = hopeful & ~(first & objection.unresolvable)
    return hopeful


def _harm(eviction: PreemptionCandidate) -> tuple[float, ...]:
    priorities = [victim.priority for victim in eviction.victims]
    weight = sum(priority + 2**31 for priority in priorities)
    return eviction.over_budget, priorities[0], weight, len(priorities), -_importance(eviction.victims[0])[1]


def _importance(pod: Pod) -> tuple[int, float]:
    """Sorts the most important first."""
    return -pod.priority, pod.started.timestamp() if pod.started else float("inf")


class _Search:
    """Most victims only give back resources, which is arithmetic. The filters run again for the few that do more."""

    def __init__(self, state: ClusterState, pod: Pod, profile: Profile, failed: ScheduleResult) -> None:
        self._state, self._pod, self._profile, self._failed = state, pod, profile, failed
        self.met_lower = False
        probe = state.fork()
        run_filters(probe, pod, profile)
        self._censuses = probe.counters_used - {REQUESTED}

    def eviction(self, node: int) -> PreemptionCandidate | None:
        state, priority = self._state, self._pod.priority
        if not (lower := [one for one in state.pods_on(node) if (one.spec.priority or 0) < priority]):
            return None
        self.met_lower, against = True, [one for one in self._failed.failures if one.nodes[node]]
        needed = {
            one.resource: one.wanted - int(one.free[node]) for one in against if isinstance(one, InsufficientResource)
        }
        spare = {name: sum(one.requests.get(name, 0) for one in lower) - amount for name, amount in needed.items()}
        if min(spare.values(), default=0) < 0:
            return None
        lower.sort(key=_importance)
        notable = {one.key: one for one in lower if any(census.weigh(one) for census in self._censuses)}

        @cache
        def passes_without(keys: frozenset[str]) -> bool:
            left = against
            if keys:
                fork = state.fork()
                for key in keys:
                    fork.remove(notable[key])
                left = run_filters(fork, self._pod, self._profile)
            return not any(one.nodes[node] and not isinstance(one, InsufficientResource) for one in left)

        gone = frozenset(notable)
        if not passes_without(gone):
            return None
        protected, victims = {one.key for one in self._protected(lower)}, []
        for one in sorted(lower, key=lambda one: one.key not in protected):
            after = {resource: amount - one.requests.get(resource, 0) for resource, amount in spare.items()}
            if min(after.values(), default=0) >= 0 and passes_without(gone - {one.key}):
                spare, gone = after, gone - {one.key}
            else:
                victims.append(one)
        over_budget = sum(one.key in protected for one in victims)
        name = state.node_table.nodes[node].name
        return PreemptionCandidate(name, tuple(sorted(victims, key=_importance)), over_budget) if victims else None

    def _protected(self, pods: Sequence[Pod]) -> Iterator[Pod]:
        """Those that a budget would have no disruption left for, if all of them went in this order."""
        spent: Counter[str] = Counter()
        for pod in pods if self._state.snapshot.index(POD_DISRUPTION_BUDGET).groups else ():
            budgets: list[PodDisruptionBudget] = [
                budget
                for budget in self._state.snapshot.index(POD_DISRUPTION_BUDGET).group(pod.namespace).values()
                if pod.labels and budget.selector and str(budget.selector) and budget.selector.matches(pod.labels)
                if pod.name not in budget.disrupted
            ]
            spent.update(budget.key for budget in budgets)
            if any(spent[budget.key] > budget.allowed for budget in budgets):
                yield pod
