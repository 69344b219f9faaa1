"""kube-scheduler's DefaultPreemption plugin: which pods of lower priority would be evicted to make room for a pod."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from random import Random

from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.workload import PodDisruptionBudget
from ullage.scheduling.columns import Mask, positions
from ullage.scheduling.cycle import ScheduleResult, run_filters
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugins.node_resources_fit import REQUESTED, InsufficientResource
from ullage.scheduling.profile import Profile
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import POD_DISRUPTION_BUDGET

# kube-scheduler stops searching once it has this many candidates, or this percentage of the nodes if that is more.
_MIN_CANDIDATE_NODES = 100
_MIN_CANDIDATE_NODES_PERCENTAGE = 10

_PRIORITY_OFFSET = 2**31
"""Added to each priority before summing, so that one more victim is always worse, even with a negative priority."""


class PreemptionCandidate(Record, frozen=True):
    """A node on which a pod would fit, with the pods that would have to be evicted from it first."""

    node: str
    victims: tuple[Pod, ...]
    """The pods to evict, the most important first."""
    over_budget: int
    """How many of the evictions violate a PodDisruptionBudget. The scheduler does so if it has no other choice."""


class PreemptionResult(Record, frozen=True):
    """What preemption would do for a pod that fits no node. One of `choices`, `why_not` and `under_way` is set."""

    choices: tuple[PreemptionCandidate, ...] = ()
    """The best candidates. They are equally good, so the scheduler may pick any of them."""
    why_not: str = ""
    """Why preemption cannot help."""
    sampled: bool = False
    """Whether there are so many candidates that the scheduler looks at a random sample, and so may pick another."""
    under_way: tuple[Pod, ...] = ()
    """Victims of an earlier preemption that are still terminating. The scheduler evicts no more until they are gone."""


def simulate_preemption(
    state: ClusterState, pod: Pod, profile: Profile, failed: ScheduleResult, chance: Random | None = None
) -> PreemptionResult:
    """Return what preemption would do for the pod after its scheduling cycle `failed`. The state does not change.

    The scheduler takes pods of the same priority and start time in no fixed order. Pass `chance` to vary that order.
    """
    if pod.spec.preemption_policy == "Never":
        return PreemptionResult(why_not="its preemptionPolicy is Never")
    potential_nodes = _nodes_where_preemption_might_help(failed)
    if failed.pre_filter_message or not potential_nodes.any():
        return PreemptionResult(why_not="evicting pods would not make any node eligible")
    if terminating := _terminating_victims(state, pod, potential_nodes):
        return PreemptionResult(under_way=terminating)

    search = _VictimSearch(state, pod, profile, failed, chance)
    sample_size = max(_MIN_CANDIDATE_NODES, int(potential_nodes.sum()) * _MIN_CANDIDATE_NODES_PERCENTAGE // 100)
    all_candidates = filter(None, map(search.candidate_on, positions(potential_nodes)))
    candidates = list(islice(all_candidates, sample_size + 1))  # One more shows whether the scheduler would sample.
    if not candidates:
        if search.saw_lower_priority:
            return PreemptionResult(why_not="even without all pods of lower priority, it would fit on no node")
        return PreemptionResult(why_not=f"no pod in its way has a lower priority than {pod.priority:,}")

    lowest_cost = min(map(_cost, candidates))
    best = tuple(candidate for candidate in candidates if _cost(candidate) == lowest_cost)
    return PreemptionResult(best, sampled=len(candidates) > sample_size)


def _nodes_where_preemption_might_help(failed: ScheduleResult) -> Mask:
    nodes = failed.node_table.all
    for failure, reported_on in failed.reported_failures():
        nodes = nodes & ~(reported_on & failure.unresolvable)
    return nodes


def _terminating_victims(state: ClusterState, pod: Pod, potential_nodes: Mask) -> tuple[Pod, ...]:
    """Return the pods of lower priority that are terminating on the pod's nominated node, if it has one."""
    node = state.node_table.positions.get(pod.nominated_node)
    if node is None or not potential_nodes[node]:
        return ()
    return tuple(other for other in state.pods_on(node) if other.deleted and other.priority < pod.priority)


def _cost(candidate: PreemptionCandidate) -> tuple[float, ...]:
    """Return a sort key with kube-scheduler's criteria for choosing between candidates. The lowest is the best."""
    most_important = candidate.victims[0]
    return (
        candidate.over_budget,
        most_important.priority,
        sum(victim.priority + _PRIORITY_OFFSET for victim in candidate.victims),
        len(candidate.victims),
        -_start_time(most_important),
    )


def _most_important_first(pod: Pod) -> tuple[int, float]:
    """Return a sort key that puts higher priorities first, and among equals the pod that started earlier."""
    return -pod.priority, _start_time(pod)


def _start_time(pod: Pod) -> float:
    return pod.started.timestamp() if pod.started else math.inf


class _VictimSearch:
    """Chooses the victims on one node at a time, as kube-scheduler's SelectVictimsOnNode does.

    It takes away every pod of lower priority, and then puts back as many as it can. Most of these pods affect only the
    node's free resources, which is simple arithmetic. The filters run again only for pods that another plugin counts,
    such as one that holds a host port.
    """

    def __init__(
        self, state: ClusterState, pod: Pod, profile: Profile, failed: ScheduleResult, chance: Random | None
    ) -> None:
        self._state = state
        self._pod = pod
        self._profile = profile
        self._failed = failed
        self._chance = chance
        self.saw_lower_priority = False
        """Whether any node searched so far had a pod of lower priority."""
        probe = state.fork()
        run_filters(probe, pod, profile)
        self._other_counters = probe.counters_used - {REQUESTED}
        """What the filters count for this pod, apart from resource requests."""

    def candidate_on(self, node: int) -> PreemptionCandidate | None:
        """Return the victims on the node at this position, or None if evicting pods there would not help."""
        priority = self._pod.priority
        evictable = [other for other in self._state.pods_on(node) if (other.spec.priority or 0) < priority]
        if not evictable:
            return None
        self.saw_lower_priority = True
        failures = [failure for failure in self._failed.failures if failure.nodes[node]]
        surplus = _surplus_without(evictable, failures, node)
        if _any_negative(surplus):
            return None

        if self._chance:
            self._chance.shuffle(evictable)
        evictable.sort(key=_most_important_first)
        counted = {other.key: other for other in evictable if self._is_counted_by_other_plugins(other)}

        @cache
        def passes_without(keys: frozenset[str]) -> bool:
            """Return whether the node passes all filters other than resources, once these counted pods are gone."""
            remaining = self._failures_without([counted[key] for key in keys]) if keys else failures
            return all(isinstance(failure, InsufficientResource) for failure in remaining if failure.nodes[node])

        removed = frozenset(counted)
        if not passes_without(removed):
            return None

        # Pods that a budget protects are put back first, so that they have the best chance to stay.
        protected = self._keys_violating_budgets(evictable)
        victims = []
        for other in sorted(evictable, key=lambda other: other.key not in protected):
            surplus_with_it = {name: amount - other.requests.get(name, 0) for name, amount in surplus.items()}
            if not _any_negative(surplus_with_it) and passes_without(removed - {other.key}):
                surplus = surplus_with_it
                removed -= {other.key}
            else:
                victims.append(other)
        if not victims:
            return None
        return PreemptionCandidate(
            node=self._state.node_table.nodes[node].name,
            victims=tuple(sorted(victims, key=_most_important_first)),
            over_budget=sum(victim.key in protected for victim in victims),
        )

    def _is_counted_by_other_plugins(self, pod: Pod) -> bool:
        return any(counter.contribution(pod) for counter in self._other_counters)

    def _failures_without(self, pods: Iterable[Pod]) -> list[FilterFailure]:
        fork = self._state.fork()
        for pod in pods:
            fork.remove(pod)
        return run_filters(fork, self._pod, self._profile)

    def _keys_violating_budgets(self, pods: Sequence[Pod]) -> set[str]:
        """Return the keys of the pods that would exceed a PodDisruptionBudget, if all were evicted in this order."""
        all_budgets = self._state.snapshot.index(POD_DISRUPTION_BUDGET)
        violating: set[str] = set()
        if not all_budgets.groups:
            return violating
        disruptions: Counter[str] = Counter()
        for pod in pods:
            budgets = [budget for budget in all_budgets.group(pod.namespace).values() if _counts_against(budget, pod)]
            disruptions.update(budget.key for budget in budgets)
            if any(disruptions[budget.key] > budget.allowed for budget in budgets):
                violating.add(pod.key)
        return violating


def _counts_against(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """Return whether evicting the pod uses up one of the budget's allowed disruptions.

    To the scheduler an empty selector matches no pod, and a pod in `status.disruptedPods` is already counted.
    """
    if not pod.labels or budget.selector is None or not budget.selector.requirements:
        return False
    return budget.selector.matches(pod.labels) and pod.name not in budget.disrupted


def _surplus_without(evicted: Sequence[Pod], failures: Iterable[FilterFailure], node: int) -> dict[str, int]:
    """Return, for each resource that the node is short of, what would be left over if these pods made room."""
    surplus = {}
    for failure in failures:
        if isinstance(failure, InsufficientResource):
            freed = sum(pod.requests.get(failure.resource, 0) for pod in evicted)
            surplus[failure.resource] = int(failure.free[node]) + freed - failure.wanted
    return surplus


def _any_negative(amounts: Mapping[str, int]) -> bool:
    return min(amounts.values(), default=0) < 0
