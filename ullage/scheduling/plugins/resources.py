"""NodeResourcesFit and NodeResourcesBalancedAllocation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ullage.model.pod import Pod
from ullage.model.quantity import UNIT
from ullage.model.record import Record
from ullage.model.requests import scheduler_requests
from ullage.model.resources import CPU, KATALYST_RESOURCES, MEASURED_RESOURCES, MEMORY, PODS, Amounts
from ullage.model.wording import format_amount, short_resource_name
from ullage.scheduling.columns import Column, Mask, clamp, column
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.state import ALL_PODS, ClusterState

KATALYST_SCHEDULER = "katalyst-scheduler"
_PADDING = {CPU: 100, MEMORY: 200 * 2**20 * UNIT}
"""What a container that asks for nothing weighs in the scores."""


class _Requested(Record, frozen=True):
    shelves = (ALL_PODS,)

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        return pod.requests


class _Padding(Record, frozen=True):
    shelves = (ALL_PODS,)

    def weigh(self, pod: Pod) -> Mapping[str, int]:
        spec = pod.spec
        for container in spec.containers + spec.init_containers:
            if CPU not in container.requests or MEMORY not in container.requests:
                unset = {r: size for r, size in _PADDING.items() if not (spec.pod_requests and r in pod.requests)}
                padded = _padded(pod, unset, spec.pod_requests)
                return {resource: padded[resource] - pod.requests.get(resource, 0) for resource in unset}
        return {}


REQUESTED, _PADDED = _Requested(), _Padding()


def _padded(pod: Pod, padding: Amounts, pod_level: Amounts) -> Amounts:
    spec = pod.spec.with_containers(lambda one: replace(one, requests={**padding, **one.requests}))
    return scheduler_requests(replace(spec, pod_requests=pod_level), pod.resizes, infeasible=pod.resize_infeasible)


class InsufficientResource(FilterFailure, frozen=True):
    resource: str
    wanted: int
    free: Column
    allocatable: Column

    report_group = "resources"

    @property
    def reason(self) -> str:
        return "Too many pods" if self.resource == PODS else f"Insufficient {self.resource}"

    @property
    def label(self) -> str:
        return "out of pod slots" if self.resource == PODS else f"short of {short_resource_name(self.resource)}"

    def describe(self, node: int) -> str:
        return _figures(self.resource, self.wanted, int(self.free[node]), int(self.allocatable[node]))

    @property
    def distance(self) -> NDArray[np.float64]:
        short: NDArray[np.float64] = 0.99 * np.minimum(1, 1 - self.free / self.wanted)
        return short + self.unresolvable

    @property
    def unresolvable(self) -> Mask:
        return self.allocatable < (0 if self.resource == PODS else clamp(self.wanted))


@lru_cache(maxsize=4096)
def _figures(resource: str, wanted: int, free: int, whole: int) -> str:
    if resource == PODS:
        return f"pod slots: {(whole - free) // UNIT} of {whole // UNIT} taken"
    # As few digits as tell the two apart.
    digits = next((n for n in (3, 4, 5) if format_amount(resource, wanted, n) != format_amount(resource, free, n)), 6)
    has = f"{format_amount(resource, free, digits)} free" + (
        f" of only {format_amount(resource, whole)}" if wanted > whole else ""
    )
    return f"{short_resource_name(resource)}: wants {format_amount(resource, wanted, digits)}, {has if whole else 'it has none'}"  # noqa: E501


def allocatable(state: ClusterState, pod: Pod, resource: str) -> Column:
    """Katalyst keeps its offer in an object of its own, which only its scheduler reads."""
    fleet = state.node_table
    if resource not in KATALYST_RESOURCES or pod.spec.scheduler != KATALYST_SCHEDULER:
        return fleet.allocatable(resource)
    offers = state.snapshot.katalyst
    return state.memoize(
        (resource, fleet),
        lambda: column(offers.get(node.name, node).allocatable.get(resource, 0) for node in fleet.nodes),
    )


def fit(state: ClusterState, pod: Pod) -> Iterator[InsufficientResource]:
    requested = state.counts(REQUESTED)
    for resource, wanted in pod.requests.items():
        if wanted > 0:
            whole = allocatable(state, pod, resource)
            free = whole - requested.get(resource, state.node_table.zeros)
            yield InsufficientResource(free < clamp(wanted), resource, wanted, free, whole)


@dataclass(frozen=True)
class ScoringStrategy:
    """Fit's score: LeastAllocated, or with `pack` MostAllocated."""

    most_allocated: bool = False
    weights: Mapping[str, int] = field(default_factory=lambda: dict.fromkeys(MEASURED_RESOURCES, 1))

    def __call__(self, state: ClusterState, pod: Pod, feasible: Column) -> Column:
        plain = not (pod.spec.pod_requests or _PADDED.weigh(pod))
        asked = pod.requests if plain else _padded(pod, _PADDING, {})
        sums = weights = np.zeros_like(feasible)
        for resource, weight in self.weights.items():
            if asked.get(resource) or resource in (CPU, MEMORY, "ephemeral-storage"):
                taken = state.count(REQUESTED, resource) + state.count(_PADDED, resource)
                taken, whole = _load(state, pod, resource, taken, asked, feasible)
                taken = np.minimum(taken, whole)
                sums = sums + weight * ((taken if self.most_allocated else whole - taken) * 100 // np.maximum(1, whole))
                weights = weights + weight * (whole > 0)
        return sums // np.maximum(1, weights)


def balance(state: ClusterState, pod: Pod, feasible: Column) -> Column | None:
    if not any(map(pod.requests.get, MEASURED_RESOURCES)):
        return None
    loads = [
        _load(state, pod, name, state.count(REQUESTED, name), pod.requests, feasible) for name in MEASURED_RESOURCES
    ]
    cpu, memory = (np.minimum(1, taken / np.maximum(1, whole)) for taken, whole in loads)
    spread = np.abs((cpu - memory) / 2) * ((loads[0][1] > 0) & (loads[1][1] > 0))
    scores: Column = ((1 - spread) * 100).astype(np.int64)
    return scores


def _load(
    state: ClusterState, pod: Pod, name: str, taken: Column, asked: Amounts, feasible: Column
) -> tuple[Column, Column]:
    """Requested with the pod, and allocatable. In the scheduler's units, so that its rounding is ours."""
    unit = 1 if name == CPU else UNIT
    return (taken[feasible] + clamp(asked.get(name, 0))) // unit, allocatable(state, pod, name)[feasible] // unit
