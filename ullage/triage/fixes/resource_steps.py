"""The steps of a fix that give containers the requests and limits that they lack, or rename a resource."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Self

from msgspec.structs import replace

from ullage.framework.amounts import manifest_quantity, round_amounts_below
from ullage.framework.steps import PodSpecStep
from ullage.model.placement import Toleration
from ullage.model.pod import Container, PodSpec
from ullage.model.quantity import parse_quantity
from ullage.model.resources import CPU, MEMORY, Amounts
from ullage.model.snapshot import Snapshot
from ullage.triage.fixes.target import TargetWorkload

_STARTING_AMOUNTS = {CPU: parse_quantity("100m"), MEMORY: parse_quantity("256Mi")}
"""For a container that says nothing about a resource, and whose use of it is not measured."""
_LIMIT_OVER_USE = 2
"""A new limit is about this many times what a running pod uses now, unless the request is higher."""


class SetRequiredResources(PodSpecStep, frozen=True):
    """Sets the requests and limits that a quota demands of every container."""

    keys: frozenset[str]
    """The quota's keys that some container lacks, such as `limits.cpu`."""
    spec: PodSpec
    """The spec of a pod before the change, with whatever admission has added."""
    containers: frozenset[str]
    """The containers that the workload's template has. An injected sidecar can't be changed there."""
    used: Amounts
    """The most that a running pod uses, of each resource that is measured."""
    cost = 2.0

    @property
    def summary(self) -> str:
        changes = []
        for name, (requests, limits) in self._new_amounts().items():
            amounts = [*_describe(requests, "request"), *_describe(limits, "limit")]
            changes.append(f"{name} ({', '.join(amounts)})")
        return f"set what the quota requires on {' and '.join(changes)}"

    @property
    def cautions(self) -> Iterator[str]:
        new_amounts = self._new_amounts().values()
        guessed = {resource for requests, _ in new_amounts for resource in requests} - self.used.keys()
        if guessed:
            names = " and ".join(sorted(guessed))
            yield f"Ullage does not know how much {names} it needs, so the new requests are only a starting point."
        limited = {resource for _, limits in new_amounts for resource in limits}
        if MEMORY in limited:
            yield "A container is killed if it goes over its new memory limit."
        if CPU in limited:
            yield "A container is throttled at its new cpu limit."

    def merged_with(self, earlier: Self) -> Self:
        return replace(self, keys=self.keys | earlier.keys)

    def edited(self, spec: PodSpec) -> PodSpec:
        new_amounts = self._new_amounts()

        def completed(container: Container) -> Container:
            requests, limits = new_amounts.get(container.name, ({}, {}))
            return replace(
                container, requests={**requests, **container.requests}, limits={**limits, **container.limits}
            )

        return spec.with_containers(completed)

    def _new_amounts(self) -> dict[str, tuple[Amounts, Amounts]]:
        """Return the requests and the limits to add, for each container that lacks some."""
        new_amounts: dict[str, tuple[Amounts, Amounts]] = {}
        for container in self.spec.containers + self.spec.init_containers:
            requests: dict[str, int] = {}
            limits: dict[str, int] = {}
            for key in sorted(self.keys):
                field, _, resource = key.rpartition(".")
                used = self.used.get(resource, 0)
                if resource not in container.requests:
                    requests[resource] = max(_STARTING_AMOUNTS[resource], _rounded(resource, used))
                if field == "limits" and resource not in container.limits:
                    request = container.requests.get(resource) or requests.get(resource, _STARTING_AMOUNTS[resource])
                    limits[resource] = max(request, _rounded(resource, _LIMIT_OVER_USE * used))
            if (requests or limits) and container.name in self.containers:
                new_amounts[container.name] = requests, limits
        return new_amounts


def set_required_resources(snapshot: Snapshot, target: TargetWorkload, keys: Collection[str]) -> SetRequiredResources:
    """Return the step that sets these keys of a quota on the workload's containers."""
    measured = snapshot.metrics.pods if snapshot.metrics else {}
    used: dict[str, int] = {}
    for pod in target.running:
        for resource, amount in measured.get(pod.key, {}).items():
            used[resource] = max(amount, used.get(resource, 0))
    containers = frozenset(container.name for container in target.template.containers + target.template.init_containers)
    return SetRequiredResources(frozenset(keys), target.example_pod.spec, containers, used)


def _rounded(resource: str, amount: int) -> int:
    """Return the nearest round amount that is no larger, in the notation that a patch should use."""
    return parse_quantity(manifest_quantity(resource, next(round_amounts_below(resource, amount + 1), 0)))


def _describe(amounts: Amounts, field: str) -> list[str]:
    return [f"{resource} {field} {manifest_quantity(resource, amount)}" for resource, amount in amounts.items()]


class RenameResource(PodSpecStep, frozen=True):
    """Asks for a device under the name that the nodes offer it by, such as `nvidia.com/gpu.shared`."""

    old: str
    new: str
    injected_tolerations: frozenset[Toleration]
    """The tolerations that admission gave the pods because of the old name, and so will not give again."""
    cost = 4.0

    @property
    def identity(self) -> Hashable:
        return RenameResource, self.old

    @property
    def summary(self) -> str:
        return f"ask for {self.new} instead of {self.old}"

    @property
    def cautions(self) -> Iterator[str]:
        yield (
            f"One {self.new} may be more or less than one {self.old}, such as a share of a device. "
            "If the nodes should offer the other name, change the settings of their device plugin instead."
        )

    def edited(self, spec: PodSpec) -> PodSpec:
        def renamed(amounts: Mapping[str, int]) -> Amounts:
            return {self.new if resource == self.old else resource: amount for resource, amount in amounts.items()}

        spec = spec.with_containers(
            lambda container: replace(container, requests=renamed(container.requests), limits=renamed(container.limits))
        )
        tolerations = tuple(
            toleration for toleration in spec.tolerations if toleration not in self.injected_tolerations
        )
        return replace(spec, tolerations=tolerations)
