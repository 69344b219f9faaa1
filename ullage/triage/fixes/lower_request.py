"""The step of a fix that lowers what a workload's pods request."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from typing import Self

from msgspec.structs import replace

from ullage.framework.amounts import manifest_quantity, round_amounts_below
from ullage.framework.steps import PodSpecStep
from ullage.model.pod import Container, PodSpec
from ullage.model.quantity import parse_quantity
from ullage.model.requests import scheduler_requests
from ullage.model.resources import CPU
from ullage.model.wording import short_resource_name

_POD_LEVEL = ""
"""Stands in for a container's name where the request is set on the pod itself."""
_SMALL_CONTAINER_RATIO = 4
"""A container is left as it is if the largest one requests more than this many times as much."""


class LowerRequest(PodSpecStep, frozen=True):
    """Lowers the request of one resource, so that the whole pod requests at most `size`."""

    resource: str
    size: int
    spec: PodSpec
    """The spec of a pod before the change, with whatever admission has added."""
    containers: frozenset[str]
    """The containers that the workload's template has. An injected sidecar can't be changed there."""
    other_cautions: tuple[str, ...] = ()
    used: int = 0
    """The most that a running pod uses, if that is known and a lower request would only slow the pod down."""

    @property
    def identity(self) -> Hashable:
        return LowerRequest, self.resource

    @property
    def before(self) -> int:
        return scheduler_requests(self.spec)[self.resource]

    @property
    def summary(self) -> str:
        requests = self._new_requests()
        if len(requests) == 1 and len(self.spec.containers + self.spec.init_containers) == 1:
            (request,) = requests.values()
            change = f"from {self._text(self.before)} to {self._text(request)}"
        else:
            change = " and ".join(f"of {name or 'the pod'} to {self._text(size)}" for name, size in requests.items())
        return f"lower the {self.resource.rpartition('/')[2]} request {change}"

    @property
    def cost(self) -> float:
        # Less CPU only slows a pod down. Less memory may get it evicted, and fewer devices change what it can do.
        if self.resource == CPU:
            risk = 2.5
        elif self._is_extended:
            risk = 6.0
        else:
            risk = 3.5
        return risk + 4 * (1 - self.size / self.before)

    @property
    def cautions(self) -> Iterator[str]:
        yield from self.other_cautions
        if self._is_extended:
            yield f"Its limit falls too, so each pod gets less {short_resource_name(self.resource)} to work with."
        if self.size < self.used:
            yield f"Its pods use up to {self._text(self.used)} now, and may slow down on a busy node."

    def smaller_steps(self) -> Sequence[Self]:
        sizes = takewhile(lambda size: size > self.size, round_amounts_below(self.resource, self.before))
        return [replace(self, size=size) for size in sizes]

    def edited(self, spec: PodSpec) -> PodSpec:
        # Parsing the text gives each amount the notation that the patch should use.
        requests = {name: parse_quantity(self._text(size)) for name, size in self._new_requests().items()}
        if _POD_LEVEL in requests:
            return replace(spec, pod_requests={**spec.pod_requests, self.resource: requests[_POD_LEVEL]})

        def lowered(container: Container) -> Container:
            if container.name not in requests:
                return container
            change = {self.resource: requests[container.name]}
            # An extended resource's limit must equal its request. Other limits stay, so the pod can burst as before.
            limits = {**container.limits, **change} if self._is_extended else container.limits
            return replace(container, requests={**container.requests, **change}, limits=limits)

        return spec.with_containers(lowered)

    @property
    def _is_extended(self) -> bool:
        return "/" in self.resource

    def _text(self, amount: int) -> str:
        return manifest_quantity(self.resource, amount)

    def _new_requests(self) -> dict[str, int]:
        """Return the new request of each container that changes. The large ones share the cut in proportion."""
        spec = self.spec
        budget = self.size - spec.overhead.get(self.resource, 0)
        if self.resource in spec.pod_requests:
            return {_POD_LEVEL: budget}
        current = {
            container.name: container.requests.get(self.resource, 0)
            for container in spec.containers + spec.init_containers
        }
        budget -= sum(current[container.name] for container in spec.init_containers if container.sidecar)
        app_names = [container.name for container in spec.containers]
        changeable = {name: current[name] for name in app_names if name in self.containers}
        largest = max(changeable.values(), default=0)
        large = {name: size for name, size in changeable.items() if size and _SMALL_CONTAINER_RATIO * size >= largest}
        left_for_large = budget - sum(current[name] for name in app_names if name not in large)
        sizes = {name: size * left_for_large // sum(large.values()) for name, size in large.items()}
        for container in spec.init_containers:
            if not container.sidecar and container.name in self.containers:
                sizes[container.name] = budget  # It runs before the others, so it may use all of that.
        rounded = {
            name: next(round_amounts_below(self.resource, size + 1), 0)
            for name, size in sizes.items()
            if size < current[name]
        }
        return {name: size for name, size in rounded.items() if size}
