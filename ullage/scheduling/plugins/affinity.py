"""InterPodAffinity."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ullage.model.placement import HOSTNAME, Affinity, PodAffinityTerm
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.selector import Requirement
from ullage.model.wording import pluralize, short_resource_name
from ullage.scheduling.columns import Column, positions
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.node_table import TopologyDomains
from ullage.scheduling.plugins.peers import MatchingPods, selector_requirements
from ullage.scheduling.state import ClusterState, IndexKey, with_affinity_to

_Pairs = tuple[tuple[str, str], ...]


class _Opinions(Record, frozen=True):
    """What running pods' own terms say of a newcomer, by topology key: bans if `hard`, else preferences."""

    namespace: str
    namespace_labels: _Pairs
    labels: _Pairs
    hard: bool

    @property
    def shelves(self) -> Sequence[IndexKey]:
        return with_affinity_to(self.namespace), with_affinity_to("")

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        affinity = pod.spec.affinity
        weights: dict[str, int] = {}
        for term in (affinity.pod_anti_affinity if self.hard else affinity.pod_affinity).required:
            if self._is_meant(pod, term):
                weights[term.topology_key] = weights.get(term.topology_key, 0) + 1
        for term, weight in () if self.hard else _preferences(affinity):
            if self._is_meant(pod, term):
                weights[term.topology_key] = weights.get(term.topology_key, 0) + weight
        return weights

    def _is_meant(self, holder: Pod, term: PodAffinityTerm) -> bool:
        for pair in term.label_selector.match_labels.items() if term.label_selector else ():
            if pair not in self.labels:  # That settles nearly every term, at a tenth of the cost.
                return False
        if term.namespace_selector is None:
            reached = self.namespace in (term.namespaces or [holder.namespace])
        else:
            reached = self.namespace in term.namespaces or term.namespace_selector.matches(dict(self.namespace_labels))
        wanted, labels = _requirements(holder, term) if reached else None, dict(self.labels)
        return wanted is not None and all(requirement.matches(labels) for requirement in wanted)


class PodAffinityUnmet(FilterFailure, frozen=True):
    key: str
    peers: MatchingPods

    reason = "node(s) didn't match pod affinity rules"
    distance = 2.5

    @property
    def label(self) -> str:
        return f"away from pods with {self.peers}"

    def describe(self, node: int) -> str:
        return f"affinity: no pod with {self.peers} on this {_place(self.key)}"


class AntiAffinityViolated(FilterFailure, frozen=True):
    term: PodAffinityTerm
    peers: MatchingPods
    counts: Column

    reason = "node(s) didn't match pod anti-affinity rules"
    unresolvable = False
    distance = 1.5

    @property
    def label(self) -> str:
        return f"near a pod with {self.peers}"

    def describe(self, node: int) -> str:
        found = pluralize(int(self.counts[node]), "pod")
        return f"anti-affinity: {found} with {self.peers} on this {_place(self.term.topology_key)}"


class ExistingPodsAntiAffinity(FilterFailure, frozen=True):
    key: str
    opinions: _Opinions
    state: ClusterState
    holders: Column
    domains: TopologyDomains

    reason = "node(s) didn't satisfy existing pods anti-affinity rules"
    label = "near a pod that shuns it"
    unresolvable = False
    distance = 1.5

    def describe(self, node: int) -> str:
        near = positions((self.holders > 0) & (self.domains.codes == self.domains.codes[node]))
        names = (pod.key for at in near for pod in self.state.pods_on(at) if self.key in self.opinions.weigh(pod))
        return f"anti-affinity of {next(names, 'another pod')} keeps it off this {_place(self.key)}"


def affinity(state: ClusterState, pod: Pod) -> Iterator[FilterFailure]:
    fleet, own = state.node_table, pod.spec.affinity
    if own.pod_affinity.required:
        yield from _companions(state, pod, own.pod_affinity.required)
    for term in own.pod_anti_affinity.required:
        peers = _peers(state, pod, term)
        counts = fleet.domains(term.topology_key).sums(state.count(peers))
        yield AntiAffinityViolated(counts > 0, term, peers, counts)
    opinions = _opinions(state, pod, hard=True)
    for key, holders in state.counts(opinions).items():
        domains = fleet.domains(key)
        yield ExistingPodsAntiAffinity(domains.sums(holders) > 0, key, opinions, state, holders, domains)


def _companions(state: ClusterState, pod: Pod, terms: Sequence[PodAffinityTerm]) -> Iterator[FilterFailure]:
    """One pod must match all the terms. The first of a group that seeks its own kind needs only the labels."""
    each = [_peers(state, pod, term) for term in terms]
    namespaces = [peers.namespaces for peers in each if peers.namespaces is not None]
    wanted = tuple(dict.fromkeys(requirement for peers in each for requirement in peers.requirements or ()))
    peers = MatchingPods(
        frozenset.intersection(*namespaces) if namespaces else None,
        None if any(peers.requirements is None for peers in each) else wanted,
    )
    domains = {term.topology_key: state.node_table.domains(term.topology_key) for term in terms}
    counts = {key: domain.sums(state.count(peers)) for key, domain in domains.items()}
    first = peers.includes(pod) and not any(column.any() for column in counts.values())
    for key, domain in domains.items():
        yield PodAffinityUnmet(~domain.labelled if first else counts[key] == 0, key, peers)


def score(state: ClusterState, pod: Pod, feasible: Column) -> Column | None:
    weights = [*state.counts(_opinions(state, pod, hard=False)).items()]
    for term, weight in _preferences(pod.spec.affinity):
        weights.append((term.topology_key, weight * state.count(_peers(state, pod, term))))
    if not weights:
        return None
    raw = np.sum([state.node_table.domains(key).sums(column)[feasible] for key, column in weights], axis=0)
    scores: Column = (100 * ((raw - raw.min()) / max(1, np.ptp(raw)))).astype(np.int64)
    return scores


def _preferences(affinity: Affinity) -> Iterator[tuple[PodAffinityTerm, int]]:
    for side, sign in ((affinity.pod_affinity, 1), (affinity.pod_anti_affinity, -1)):
        yield from ((term.pod_affinity_term, sign * term.weight) for term in side.preferred)


def _opinions(state: ClusterState, pod: Pod, *, hard: bool) -> _Opinions:
    namespace = state.snapshot.namespaces.get(pod.namespace)
    labels = namespace.labels if namespace else {"kubernetes.io/metadata.name": pod.namespace}
    return _Opinions(pod.namespace, tuple(labels.items()), tuple(pod.labels.items()), hard)


def _peers(state: ClusterState, pod: Pod, term: PodAffinityTerm) -> MatchingPods:
    selector, wanted = term.namespace_selector, _requirements(pod, term)
    if selector is None:
        return MatchingPods(frozenset(term.namespaces or [pod.namespace]), wanted)
    if not selector.requirements:
        return MatchingPods(None, wanted)
    chosen = (name for name, namespace in state.snapshot.namespaces.items() if selector.matches(namespace.labels))
    return MatchingPods(
        state.memoize(("namespaces", selector.requirements), lambda: frozenset(chosen)) | {*term.namespaces}, wanted
    )


def _requirements(pod: Pod, term: PodAffinityTerm) -> tuple[Requirement, ...] | None:
    return selector_requirements(term.label_selector, pod.labels, term.match_label_keys, term.mismatch_label_keys)


def _place(key: str) -> str:
    return "node" if key == HOSTNAME else short_resource_name(key)
