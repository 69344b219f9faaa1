"""One pod against every node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from msgspec.structs import replace

from ullage import compat
from ullage.model.pod import Pod
from ullage.scheduling.columns import Column, Mask
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.node_table import NodeTable
from ullage.scheduling.profile import Profile
from ullage.scheduling.state import ClusterState


@dataclass(frozen=True, eq=False)
class ScheduleResult:
    node_table: NodeTable
    pre_filter_message: str
    """Why the scheduler would look at no node. The objections are what it would then find."""
    failures: Sequence[FilterFailure]
    """In the order of the filters."""
    feasible: Mask
    top_scored: Column
    """The nodes that share the top score, if they were scored."""
    own_pre_filter_message: str
    """The veto, unless it came from outside the profile."""

    @property
    def fits(self) -> bool:
        return not self.pre_filter_message and bool(self.feasible.any())

    @cached_property
    def best(self) -> list[int]:
        best: list[int] = self.top_scored.tolist()
        return best

    @cached_property
    def message(self) -> str | None:
        """The first sentence of kube-scheduler's, word for word."""
        if not len(self.node_table):
            return "no nodes available to schedule pods"
        if self.fits:
            return None
        nodes: dict[str, Mask] = defaultdict(lambda: self.node_table.none)
        for objection, first in self.reported_failures():
            nodes[objection.reason] = nodes[objection.reason] | first
        counted = sorted(f"{size} {reason}" for reason, these in nodes.items() if (size := np.count_nonzero(these)))
        return f"0/{len(self.node_table)} nodes are available: {self.pre_filter_message or ', '.join(counted)}."

    def reported_failures(self) -> Iterator[tuple[FilterFailure, Mask]]:
        """Each with the nodes that the scheduler, which stops at the first failing plugin, would hold it against."""
        failed = earlier = self.node_table.none
        company = ""
        for objection in self.failures:
            if not company or objection.report_group != company:
                earlier, company = failed, objection.report_group
            yield objection, objection.nodes & ~earlier
            failed = failed | objection.nodes


def schedule_pod(
    state: ClusterState, pod: Pod, profile: Profile, *, external_message: str = "", scored: bool = True
) -> ScheduleResult:
    """`veto` is that of a plugin from outside the profile, which runs after its own."""
    own_veto = next(filter(None, (check(state, pod) for check in profile.pre_filters)), "")
    external_message = own_veto or external_message
    found = run_filters(state, pod, profile)
    feasible = feasible_nodes(state.node_table, found)
    best = best_nodes(state, pod, profile, feasible) if scored and not external_message else state.node_table.zeros[:0]
    return ScheduleResult(state.node_table, external_message, found, feasible, best, own_veto)


def run_filters(state: ClusterState, pod: Pod, profile: Profile) -> list[FilterFailure]:
    """A pod must fit a node both with and without the pods that preemption has promised that node."""
    found = _filtered(state, pod, profile)
    if not (nominees := [one for one in nominated_pods(state) if one.priority >= pod.priority and one.key != pod.key]):
        return found
    crowded = state.fork()
    for nominee in nominees:
        if nominee.key not in state.no_longer_pending:
            crowded.add(nominee)
    promised = state.node_table.with_names(nominee.node for nominee in nominees)
    first = [replace(one, nodes=one.nodes & promised) for one in _filtered(crowded, pod, profile)]
    undecided = feasible_nodes(state.node_table, first)
    return [one for one in (*first, *(replace(one, nodes=one.nodes & undecided) for one in found)) if one.nodes.any()]


def feasible_nodes(fleet: NodeTable, found: Iterable[FilterFailure]) -> Mask:
    return ~reduce(np.logical_or, [objection.nodes for objection in found] or [fleet.none])


def total_scores(state: ClusterState, pod: Pod, profile: Profile, feasible: Column) -> Column:
    total = np.zeros(len(feasible), dtype=np.int64)
    for score, weight in profile.scores:
        if (points := score(state, pod, feasible)) is not None:
            total += weight * points
    return total


def best_nodes(state: ClusterState, pod: Pod, profile: Profile, feasible: Mask) -> Column:
    own = state.node_table.positions.get(pod.nominated_node)
    if own is not None and feasible[own]:
        return np.array([own])
    candidates = feasible.nonzero()[0]
    if len(candidates) < 2:
        return candidates
    total = total_scores(state, pod, profile, candidates)
    best: Column = candidates[total == total.max()]
    return best


def _filtered(state: ClusterState, pod: Pod, profile: Profile) -> list[FilterFailure]:
    return [one for rule in profile.filters for one in rule(state, pod) if np.count_nonzero(one.nodes)]


def nominated_pods(state: ClusterState) -> list[Pod]:
    waiting = state.snapshot.unbound.values
    return state.memoize("nominees", lambda: [replace(p, node=p.nominated_node) for p in waiting() if p.nominated_node])


# Names from the first release.
compat.keep_old_attributes(ScheduleResult, fleet="node_table", veto="pre_filter_message")
