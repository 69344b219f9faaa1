"""A snapshot, and the pods that have been added to it or taken from it since.

Rules don't keep counts of their own. Each describes a census, such as "pods that match this selector", and the
state tallies that for every node: from the snapshot once, and from then on by the moves that it has not yet seen.
So a move costs the same however many rules there are, and a fork copies no column.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ullage.model.node import Node
from ullage.model.placement import NO_AFFINITY
from ullage.model.pod import Pod
from ullage.model.resources import Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim
from ullage.scheduling.columns import Column, Mask, clamp, column
from ullage.scheduling.node_table import NodeTable

T = TypeVar("T")
PodCounts = Mapping[str, Column]

IndexKey = tuple[str, str]
"""Pods are filed on several, so that a census looks only at those that can count."""
ALL_PODS: IndexKey = ("all", "")


def in_namespace(name: str) -> IndexKey:
    return "namespace", name


def with_affinity_to(namespace: str) -> IndexKey:
    """Pods with affinity to pods of that namespace; for the empty name, of namespaces chosen by selector."""
    return "minding", namespace


class PodCounter(Hashable, Protocol):
    @property
    def shelves(self) -> Sequence[IndexKey]: ...

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        """What the pod adds, on its node, to each of the tally's columns."""


class JournalEntry(NamedTuple):
    pod: Pod
    node: int
    sign: int


class ClusterState:
    def __init__(
        self, snapshot: Snapshot, nodes: Iterable[Node] | None = None, previous: "ClusterState | None" = None
    ) -> None:
        """What an `earlier` state has tallied is used again, if its snapshot has the very same pods."""
        self.snapshot = snapshot
        self.node_table = NodeTable((node for _, node in sorted(snapshot.nodes.items())) if nodes is None else nodes)
        self.claims: dict[str, PersistentVolumeClaim] = {}
        """Those that pods added here have bound, by key."""
        self.no_longer_pending: set[str] = set()
        """The keys of waiting pods that have been placed or dropped here."""
        self.counters_used: set[PodCounter] = set()
        """What has been tallied since the fork."""
        self._origin: _Origin = _Origin(snapshot, self.node_table, previous._origin if previous else None)
        self._moves: dict[IndexKey, list[JournalEntry]] = defaultdict(list)
        self._tallies: dict[PodCounter, tuple[list[int], PodCounts]] = {}

    def fork(self) -> "ClusterState":
        twin = copy.copy(self)
        twin.claims, twin.no_longer_pending, twin.counters_used = dict(self.claims), set(self.no_longer_pending), set()
        twin._tallies = dict(self._tallies)
        twin._moves = defaultdict(list, {shelf: moves.copy() for shelf, moves in self._moves.items() if moves})
        return twin

    def put_nodes(self, nodes: Iterable[Node]) -> None:
        """Each replaces the node of its name, or else joins the fleet, empty."""
        self.node_table = NodeTable({node.name: node for node in (*self.node_table.nodes, *nodes)}.values())
        self._tallies = {census: (seen, self._widened(tally)) for census, (seen, tally) in self._tallies.items()}

    def add(self, pod: Pod) -> None:
        """To the node that it names."""
        self._move(pod, 1)

    def remove(self, pod: Pod) -> None:
        self._move(pod, -1)

    def pods_on(self, node: int) -> list[Pod]:
        name = self.node_table.nodes[node].name
        pods = dict(self.snapshot.by_node.group(name))
        for pod, _, sign in self._moves.get(("node", name), ()):
            if sign > 0:
                pods[pod.key] = pod
            else:
                pods.pop(pod.key, None)
        return list(pods.values())

    def counts(self, census: PodCounter) -> PodCounts:
        self.counters_used.add(census)
        journals = [self._moves.get(shelf, ()) for shelf in census.shelves]
        seen, tally = self._tallies.get(census) or ([0] * len(journals), self._widened(self._origin.tally(census)))
        fresh: dict[str, Column] = {}
        for journal, start in zip(journals, seen, strict=True):
            for pod, node, sign in journal[start:]:
                for name, weight in census.weigh(pod).items():
                    if name not in fresh:
                        fresh[name] = tally.get(name, self.node_table.zeros).copy()
                    fresh[name][node] += sign * clamp(weight)
        tally = {**tally, **fresh} if fresh else tally
        self._tallies[census] = list(map(len, journals)), tally
        return tally

    def count(self, census: PodCounter, name: str = "") -> Column:
        return self.counts(census).get(name, self.node_table.zeros)

    def memoize(self, key: Hashable, work: Callable[[], T]) -> T:
        """For what depends on the snapshot alone. Forks share the answer."""
        if key not in self._origin.answers:
            self._origin.answers[key] = work()
        answer: T = self._origin.answers[key]
        return answer

    def _move(self, pod: Pod, sign: int) -> None:
        if pod.node in self.node_table.positions:
            move = JournalEntry(pod, self.node_table.positions[pod.node], sign)
            for shelf in (ALL_PODS, in_namespace(pod.namespace), ("node", pod.node), *_minded(pod)):
                self._moves[shelf].append(move)

    def _widened(self, tally: PodCounts) -> PodCounts:
        zeros = self.node_table.zeros
        return {name: np.concatenate([counts, zeros[len(counts) :]]) for name, counts in tally.items()}


def _minded(pod: Pod) -> Iterable[IndexKey]:
    if not (terms := pod.spec.affinity.pod_terms):
        return ()
    if any(term.namespace_selector is not None for term in terms):
        return [with_affinity_to("")]
    return {with_affinity_to(name) for term in terms for name in term.namespaces or [pod.namespace]}


class _Origin:
    """The snapshot's own tallies, which every fork starts from."""

    def __init__(self, snapshot: Snapshot, fleet: NodeTable, earlier: "_Origin | None") -> None:
        self.answers: dict[Hashable, Any] = {}
        self._snapshot, self._positions = snapshot, fleet.positions
        self._tallies: dict[PodCounter, PodCounts] = {}
        self._earlier = earlier if earlier and earlier._snapshot.by_node is snapshot.by_node else None

    def tally(self, census: PodCounter) -> PodCounts:
        if census not in self._tallies and self._earlier:
            were, kept = self._carried
            self._tallies[census] = {name: counts[were] * kept for name, counts in self._earlier.tally(census).items()}
        elif census not in self._tallies:
            sums: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
            for shelf in census.shelves:
                for node, weights in self._weighed(shelf, census.weigh):
                    for name, weight in weights.items():
                        sums[name][node] += weight
            self._tallies[census] = {name: self._spread_out(counts) for name, counts in sums.items()}
        return self._tallies[census]

    def _spread_out(self, counts: Mapping[int, int]) -> Column:
        every = np.zeros(len(self._positions), np.int64)
        every[list(counts)] = column(counts.values())
        return every

    @cached_property
    def _carried(self) -> tuple[Column, Mask]:
        """Where each node was in the earlier fleet, and whether it was there at all."""
        earlier = self._earlier._positions if self._earlier else {}
        were = column(earlier.get(name, -1) for name in self._positions)
        return were, were >= 0

    def _weighed(self, shelf: IndexKey, weigh: Callable[[Pod], Amounts]) -> Iterable[tuple[int, Amounts]]:
        name, positions, on = shelf[1], self._positions, self._snapshot.by_node.group
        if shelf == ALL_PODS:
            return [(at, total(filter(None, map(weigh, on(node).values())))) for node, at in positions.items()]
        pods = self._snapshot.pods.group(name).values() if shelf == in_namespace(name) else self._minders.get(shelf, ())
        weighed = [(pod, weights) for pod in pods if (weights := weigh(pod))]
        return [
            (positions[pod.node], weights) for pod, weights in weighed if pod.node in positions and not pod.finished
        ]

    @cached_property
    def _minders(self) -> dict[IndexKey, list[Pod]]:
        shelves = defaultdict(list)
        for pod in self._snapshot.by_node:
            if pod.spec.affinity is not NO_AFFINITY:
                for shelf in _minded(pod):
                    shelves[shelf].append(pod)
        return shelves
