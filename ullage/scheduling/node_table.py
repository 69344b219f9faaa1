"""What doesn't change as pods come and go. Each column is worked out when a rule first asks for it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ullage.model.node import Node
from ullage.model.placement import NodeSelector, NodeSelectorTerm, Taint
from ullage.model.selector import Requirement
from ullage.scheduling.columns import Column, Mask, column, mask

Key = TypeVar("Key", bound=Hashable)
T = TypeVar("T")


class TopologyDomains(NamedTuple):
    """The nodes, grouped by one label."""

    codes: Column
    """Each node's place in `values`. Zero is for nodes without the label."""
    values: list[str | None]

    @property
    def labelled(self) -> Mask:
        return self.codes > 0

    def sums(self, counts: Column) -> Column:
        """For each node, the sum over its domain; zero without the label."""
        sums = np.bincount(self.codes, counts, len(self.values)).astype(np.int64)
        sums[0] = 0
        return sums[self.codes]

    def value_of(self, node: int) -> str:
        return self.values[self.codes[node]] or ""


def _remembered(method: Callable[["NodeTable", Key], T]) -> Callable[["NodeTable", Key], T]:
    """A cache of a bound method would be a cycle, and keep each fleet in memory until a full collection."""

    def recall(fleet: "NodeTable", key: Key) -> T:
        if (found := fleet.answers.get((method, key))) is None:
            found = fleet.answers[method, key] = method(fleet, key)
        return cast(T, found)

    return recall


class NodeTable:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes: Sequence[Node] = tuple(nodes)
        self.positions = {node.name: at for at, node in enumerate(self.nodes)}
        self.all: Mask = np.ones(len(self.nodes), dtype=np.bool_)
        self.none: Mask = ~self.all
        self.zeros: Column = np.zeros(len(self.nodes), dtype=np.int64)
        self.answers: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def cordoned(self) -> Mask:
        return mask(node.cordoned for node in self.nodes)

    @cached_property
    def taints(self) -> dict[Taint, Mask]:
        bearers = defaultdict(list)
        for node in self.nodes:
            for taint in node.taints:
                bearers[taint].append(node.name)
        return {taint: self.with_names(names) for taint, names in bearers.items()}

    def with_names(self, names: Iterable[str]) -> Mask:
        chosen = self.none.copy()
        chosen[[self.positions[name] for name in names if name in self.positions]] = True
        return chosen

    def matching_terms(self, terms: NodeSelector | None) -> Mask:
        """Those that match any of the terms; without terms, all."""
        if terms is None:
            return self.all
        return reduce(np.logical_or, map(self.matching_term, terms.node_selector_terms), self.none)

    def matching_term(self, term: NodeSelectorTerm) -> Mask:
        """An empty term matches nothing."""
        masks = [*map(self.matching_requirement, term.match_expressions)]
        masks += [self.with_names(field.values) == (field.operator == "In") for field in term.match_fields]
        return reduce(np.logical_and, masks) if masks else self.none

    @_remembered
    def allocatable(self, resource: str) -> Column:
        return column(node.allocatable.get(resource, 0) for node in self.nodes)

    @_remembered
    def domains(self, key: str) -> TopologyDomains:
        codes: dict[str | None, int] = {None: 0}
        return TopologyDomains(
            column(codes.setdefault(node.labels.get(key), len(codes)) for node in self.nodes), list(codes)
        )

    @_remembered
    def matching_requirement(self, requirement: Requirement) -> Mask:
        codes, values = self.domains(requirement.key)
        return mask(requirement.matches({} if value is None else {requirement.key: value}) for value in values)[codes]

    @_remembered
    def image_sizes(self, name: str) -> Column:
        """Its size in bytes on each node that has it."""
        return column(node.images.get(name, 0) for node in self.nodes) if name in self._images else self.zeros

    @cached_property
    def _images(self) -> set[str]:
        return set().union(*(node.images for node in self.nodes))
