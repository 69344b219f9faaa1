"""The engine with kube-throttler plugged in, placing pods on its own copy of the cluster."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from ullage.model.pod import Pod
from ullage.scheduling.columns import Column
from ullage.scheduling.cycle import ScheduleResult, schedule_pod, total_scores
from ullage.scheduling.profile import DEFAULT_PROFILE, KUBELET_PROFILE, Profile
from ullage.scheduling.state import ClusterState
from ullage.throttle.plugin import KubeThrottler, ThrottleDecision


class Scheduler:
    def __init__(
        self,
        state: ClusterState,
        profile: Profile = DEFAULT_PROFILE,
        throttlers: Mapping[KubeThrottler, frozenset[str]] = {},
    ) -> None:
        """Each throttler comes with the names of the schedulers whose pods it checks."""
        self.state, self.profile, self.throttlers = state, profile, throttlers
        self.tie_break_ranks: Column | None = None
        """Of nodes that tie, the one of the lowest rank is taken; without ranks, the first by name."""
        self.fewest_feasible_nodes = math.inf
        """The fewest nodes that a pod placed here had to choose from."""

    def fork(self) -> "Scheduler":
        throttlers = {plugin.fork(): names for plugin, names in self.throttlers.items()}
        return Scheduler(self.state.fork(), self.profile, throttlers)

    def decisions(self, pod: Pod) -> list[ThrottleDecision]:
        return [plugin.pre_filter(pod) for plugin in self._plugins(pod)]

    def evaluate(self, pod: Pod, *, scored: bool = True) -> ScheduleResult:
        """Changes nothing."""
        held = ", ".join(reason for decision in self.decisions(pod) for reason in decision.reasons)
        return schedule_pod(
            self.state, pod, KUBELET_PROFILE if pod.node else self.profile, external_message=held, scored=scored
        )

    def place(self, replicas: Sequence[Pod], batch_size: int | None = None) -> list[Pod]:
        """Bind these identical pods in turn, until one is stopped. One scoring serves up to `at_once` of them."""
        placed: list[Pod] = []
        while len(placed) < len(replicas) and (
            nodes := self._next_nodes(
                replicas[len(placed)], min(batch_size or len(replicas), len(replicas) - len(placed))
            )
        ):
            for pod, node in zip(replicas[len(placed) :], nodes, strict=False):
                if any(decision.holds for decision in self.decisions(pod)):
                    return placed
                placed.append(self.bind(pod, node))
        return placed

    def bind(self, pod: Pod, node: int) -> Pod:
        self.reserve(pod)
        bound = replace(pod, node=self.state.node_table.nodes[node].name, nominated_node="")
        self.state.add(bound)
        self.state.no_longer_pending.add(pod.key)
        for reserve in self.profile.reserves:
            reserve(self.state, bound)
        return bound

    def reserve(self, pod: Pod) -> None:
        for plugin in self._plugins(pod):
            plugin.reserve_matching(pod)

    def evict(self, pod: Pod) -> None:
        """One of the snapshot's pods, whether it runs or waits."""
        self.state.remove(pod)
        self.state.no_longer_pending.add(pod.key)
        for plugin in self.throttlers:
            plugin.release(pod)

    def _plugins(self, pod: Pod) -> list[KubeThrottler]:
        return [plugin for plugin, names in self.throttlers.items() if pod.spec.scheduler in names and not pod.node]

    def _next_nodes(self, pod: Pod, wanted: int) -> Sequence[int]:
        """The best nodes for a round of replicas: as many as can't spoil each other's place, from one scoring."""
        alone = wanted == 1 or pod.node or pod.nominated_node or pod.claims or pod.spec.affinity.pod_affinity.required
        tried = self.evaluate(pod, scored=bool(alone))
        if not tried.fits:
            return []
        self.fewest_feasible_nodes = min(self.fewest_feasible_nodes, int(np.count_nonzero(tried.feasible)))
        ranked = tried.top_scored if alone else np.flatnonzero(tried.feasible)
        ranked = ranked if self.tie_break_ranks is None else ranked[np.argsort(self.tie_break_ranks[ranked])]
        if alone:
            return [int(ranked[0])]
        ranked = ranked[np.argsort(-total_scores(self.state, pod, self.profile, ranked), kind="stable")]
        shunning = pod.spec.affinity.pod_anti_affinity.required
        for key in [*(term.topology_key for term in shunning), *(s.topology_key for s in pod.spec.spread if s.is_hard)]:
            _, firsts = np.unique(self.state.node_table.domains(key).codes[ranked], return_index=True)
            ranked = ranked[np.sort(firsts)]
        nodes: list[int] = ranked[:wanted].tolist()
        return nodes
