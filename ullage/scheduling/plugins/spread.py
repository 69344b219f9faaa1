"""PodTopologySpread."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from ullage.model.placement import HOSTNAME, ZONE, TopologySpreadConstraint
from ullage.model.pod import Pod
from ullage.model.selector import Selector
from ullage.model.snapshot import Snapshot
from ullage.model.wording import pluralize, short_resource_name
from ullage.scheduling.columns import Column, Mask
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.node_table import TopologyDomains
from ullage.scheduling.plugins import selection, taints
from ullage.scheduling.plugins.peers import MatchingPods, selector_requirements
from ullage.scheduling.state import ClusterState
from ullage.sources.kinds import REPLICA_SET, SERVICE, STATEFUL_SET

_REASON = "node(s) didn't match pod topology spread constraints"
_DEFAULT_SKEWS = {HOSTNAME: 3, ZONE: 5}


class MissingTopologyLabel(FilterFailure, frozen=True):
    constraint: TopologySpreadConstraint

    reason = f"{_REASON} (missing required label)"
    distance = 3.0

    @property
    def label(self) -> str:
        return f"without {self.constraint.topology_key}"

    def describe(self, node: int) -> str:
        return f"spread: it has no label {self.constraint.topology_key}"


class MaxSkewExceeded(FilterFailure, frozen=True):
    constraint: TopologySpreadConstraint
    domains: TopologyDomains
    counts: Column
    least: int

    reason = _REASON
    unresolvable = False
    distance = 1.5

    @property
    def label(self) -> str:
        return f"over the {short_resource_name(self.constraint.topology_key)} skew"

    def describe(self, node: int) -> str:
        here = f"{self.domains.value_of(node)} has {pluralize(int(self.counts[node]), 'such pod')}"
        return f"spread: {here}, the emptiest {self.least}, and maxSkew is {self.constraint.max_skew}"


def spread(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    hard = [constraint for constraint in pod.spec.spread if constraint.is_hard]
    for constraint in hard:
        domains, peers = state.node_table.domains(constraint.topology_key), _peers(pod, constraint)
        counted = _with_every_key(state, hard) & _included(state, pod, constraint)
        counts = domains.sums(_per_node(state, peers) * counted)
        enough = np.count_nonzero(np.bincount(domains.codes[counted])) >= (constraint.min_domains or 1)
        least = int(counts[counted].min()) if enough else 0
        over = counts + peers.includes(pod) - least > constraint.max_skew
        yield MissingTopologyLabel(~domains.labelled, constraint)
        yield MaxSkewExceeded(over & domains.labelled, constraint, domains, counts, least)


def score(state: ClusterState, pod: Pod, feasible: Column) -> Column | None:
    soft = [one for one in pod.spec.spread if not one.is_hard] if pod.spec.spread else _defaults(state, pod)
    if not soft:
        return None
    # Under the default constraints a node without one key is still scored by the other.
    keyed = _with_every_key(state, soft) if pod.spec.spread else state.node_table.all
    scored, sums = keyed[feasible], np.zeros(len(feasible))
    if not scored.any():
        return None
    for constraint in soft:
        domains, counts = state.node_table.domains(constraint.topology_key), _per_node(state, _peers(pod, constraint))
        if constraint.topology_key == HOSTNAME:
            size = np.count_nonzero(scored)
        else:
            size = np.count_nonzero(np.bincount(domains.codes[feasible][scored]))
            counts = domains.sums(counts * (keyed & _included(state, pod, constraint)))
        sums += (counts[feasible] * math.log(size + 2) + (constraint.max_skew - 1)) * domains.labelled[feasible]
    raw = np.floor(sums + 0.5).astype(np.int64)
    low, high = int(raw[scored].min()), int(raw[scored].max())
    scores: Column = (100 * (high + low - raw) // high if high else 100) * scored
    return scores


def _peers(pod: Pod, constraint: TopologySpreadConstraint) -> MatchingPods:
    wanted = selector_requirements(constraint.label_selector, pod.labels, constraint.match_label_keys)
    return MatchingPods(frozenset([pod.namespace]), wanted, terminating=False)


def _per_node(state: ClusterState, peers: MatchingPods) -> Column:
    """Here an empty selector counts no pod."""
    return state.count(peers) if peers.requirements else state.node_table.zeros


def _with_every_key(state: ClusterState, constraints: Sequence[TopologySpreadConstraint]) -> Mask:
    return reduce(np.logical_and, [state.node_table.domains(one.topology_key).labelled for one in constraints])


def _included(state: ClusterState, pod: Pod, constraint: TopologySpreadConstraint) -> Mask:
    rules = [selection.affinity] if constraint.node_affinity_policy == "Honor" else []
    rules += [taints.taints] if constraint.node_taints_policy == "Honor" else []
    included = state.node_table.all
    for rule in rules:
        for objection in rule(state, pod):
            barred = (
                state.node_table.taints[objection.taint]
                if isinstance(objection, taints.UntoleratedTaint)
                else objection.nodes
            )
            included = included & ~barred
    return included


def _defaults(state: ClusterState, pod: Pod) -> list[TopologySpreadConstraint]:
    key = "default spread", pod.namespace, pod.owners, tuple(pod.labels.items())
    return state.memoize(key, lambda: _default_constraints(state.snapshot, pod))


def _default_constraints(snapshot: Snapshot, pod: Pod) -> list[TopologySpreadConstraint]:
    labels: dict[str, str] = {}
    for service in snapshot.index(SERVICE).group(pod.namespace).values():
        if service.selector.items() <= pod.labels.items():
            labels |= service.selector
    owner = pod.controller
    spreads = owner and owner.kind in (REPLICA_SET, STATEFUL_SET)
    workload = snapshot.index(owner.kind).get(pod.namespace, owner.name) if owner and spreads else None
    selector = Selector(labels, workload.selector.requirements if workload and workload.selector else ())
    return [
        TopologySpreadConstraint(key, skew, "ScheduleAnyway", selector)
        for key, skew in _DEFAULT_SKEWS.items()
        if str(selector)
    ]
