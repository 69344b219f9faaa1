"""One pod against every node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from msgspec.structs import replace

from ullage.model.pod import Pod
from ullage.scheduling.columns import Column, Mask
from ullage.scheduling.fleet import Fleet
from ullage.scheduling.objection import Objection
from ullage.scheduling.profile import Profile
from ullage.scheduling.state import State


@dataclass(frozen=True, eq=False)
class Attempt:
    fleet: Fleet
    veto: str
    """Why the scheduler would look at no node. The objections are what it would then find."""
    objections: Sequence[Objection]
    """In the order of the filters."""
    feasible: Mask
    top: Column
    """The nodes that share the top score, if they were scored."""
    own_veto: str
    """The veto, unless it came from outside the profile."""

    @property
    def fits(self) -> bool:
        return not self.veto and bool(self.feasible.any())

    @cached_property
    def best(self) -> list[int]:
        best: list[int] = self.top.tolist()
        return best

    @cached_property
    def message(self) -> str | None:
        """The first sentence of kube-scheduler's, word for word."""
        if not len(self.fleet):
            return "no nodes available to schedule pods"
        if self.fits:
            return None
        nodes: dict[str, Mask] = defaultdict(lambda: self.fleet.none)
        for objection, first in self.first_objections():
            nodes[objection.reason] = nodes[objection.reason] | first
        counted = sorted(f"{size} {reason}" for reason, these in nodes.items() if (size := np.count_nonzero(these)))
        return f"0/{len(self.fleet)} nodes are available: {self.veto or ', '.join(counted)}."

    def first_objections(self) -> Iterator[tuple[Objection, Mask]]:
        """Each with the nodes that the scheduler, which stops at the first failing plugin, would hold it against."""
        failed = earlier = self.fleet.none
        company = ""
        for objection in self.objections:
            if not company or objection.told_with != company:
                earlier, company = failed, objection.told_with
            yield objection, objection.nodes & ~earlier
            failed = failed | objection.nodes


def attempt(state: State, pod: Pod, profile: Profile, *, veto: str = "", scored: bool = True) -> Attempt:
    """`veto` is that of a plugin from outside the profile, which runs after its own."""
    own_veto = next(filter(None, (check(state, pod) for check in profile.vetoes)), "")
    veto = own_veto or veto
    found = objections(state, pod, profile)
    feasible = unopposed(state.fleet, found)
    best = best_nodes(state, pod, profile, feasible) if scored and not veto else state.fleet.zeros[:0]
    return Attempt(state.fleet, veto, found, feasible, best, own_veto)


def objections(state: State, pod: Pod, profile: Profile) -> list[Objection]:
    """A pod must fit a node both with and without the pods that preemption has promised that node."""
    found = _filtered(state, pod, profile)
    if not (nominees := [one for one in nominees_of(state) if one.priority >= pod.priority and one.key != pod.key]):
        return found
    crowded = state.fork()
    for nominee in nominees:
        if nominee.key not in state.settled:
            crowded.add(nominee)
    promised = state.fleet.named(nominee.node for nominee in nominees)
    first = [replace(one, nodes=one.nodes & promised) for one in _filtered(crowded, pod, profile)]
    undecided = unopposed(state.fleet, first)
    return [one for one in (*first, *(replace(one, nodes=one.nodes & undecided) for one in found)) if one.nodes.any()]


def unopposed(fleet: Fleet, found: Iterable[Objection]) -> Mask:
    return ~reduce(np.logical_or, [objection.nodes for objection in found] or [fleet.none])


def scores(state: State, pod: Pod, profile: Profile, feasible: Column) -> Column:
    total = np.zeros(len(feasible), dtype=np.int64)
    for score, weight in profile.scores:
        if (points := score(state, pod, feasible)) is not None:
            total += weight * points
    return total


def best_nodes(state: State, pod: Pod, profile: Profile, feasible: Mask) -> Column:
    own = state.fleet.positions.get(pod.nominated_node)
    if own is not None and feasible[own]:
        return np.array([own])
    candidates = feasible.nonzero()[0]
    if len(candidates) < 2:
        return candidates
    total = scores(state, pod, profile, candidates)
    best: Column = candidates[total == total.max()]
    return best


def _filtered(state: State, pod: Pod, profile: Profile) -> list[Objection]:
    return [one for rule in profile.filters for one in rule(state, pod) if np.count_nonzero(one.nodes)]


def nominees_of(state: State) -> list[Pod]:
    waiting = state.snapshot.unbound.values
    return state.recall("nominees", lambda: [replace(p, node=p.nominated_node) for p in waiting() if p.nominated_node])
