"""The changes that a fix may make to a workload's pods."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Self

from msgspec.structs import replace

from ullage.model.placement import PreferredSchedulingTerm, Taint, Toleration, WeightedPodAffinityTerm
from ullage.model.pod import Container, PodSpec
from ullage.model.quantity import parse_quantity
from ullage.model.requests import scheduler_requests
from ullage.model.resources import CPU
from ullage.model.wording import short_resource_name
from ullage.triage.fixes.amounts import manifest_quantity, round_amounts_below
from ullage.triage.fixes.step import PodSpecStep

_PREFERENCE = 100


class RecreateOutdatedPods(PodSpecStep, frozen=True):
    summary = "replace the pods that were made from an earlier template"
    cost = 1.0

    def edited(self, spec: PodSpec) -> PodSpec:
        return spec


class LowerRequest(PodSpecStep, frozen=True):
    resource: str
    size: int
    """What the whole pod may ask for."""
    model: PodSpec
    containers: frozenset[str]
    """Those that the template has. An injected sidecar can't be changed there."""
    notes: tuple[str, ...] = ()
    used: int = 0

    @property
    def identity(self) -> Hashable:
        return LowerRequest, self.resource

    @property
    def before(self) -> int:
        return scheduler_requests(self.model)[self.resource]

    @property
    def summary(self) -> str:
        cuts = self._cuts()
        if len(cuts) == 1 and len(self.model.containers + self.model.init_containers) == 1:
            sizes = [
                f"from {manifest_quantity(self.resource, self.before)} to {manifest_quantity(self.resource, *cuts.values())}"  # noqa: E501
            ]
        else:
            sizes = [
                f"of {name or 'the pod'} to {manifest_quantity(self.resource, size)}" for name, size in cuts.items()
            ]
        return f"lower the {self.resource.rpartition('/')[2]} request {' and '.join(sizes)}"

    @property
    def cost(self) -> float:
        return (2.5 if self.resource == CPU else 6 if "/" in self.resource else 3.5) + 4 * (1 - self.size / self.before)

    @property
    def cautions(self) -> Iterator[str]:
        yield from self.notes
        if "/" in self.resource:
            yield f"Its limit falls too, so each pod gets less {short_resource_name(self.resource)} to work with."
        if self.size < self.used:
            yield f"Its pods use up to {manifest_quantity(self.resource, self.used)} now, and may slow down on a busy node."  # noqa: E501

    def smaller_steps(self) -> Sequence[Self]:
        sizes = takewhile(lambda size: size > self.size, round_amounts_below(self.resource, self.before))
        return [replace(self, size=size) for size in sizes]

    def edited(self, spec: PodSpec) -> PodSpec:
        resource, cuts = self.resource, self._cuts()

        def lowered(container: Container) -> Container:
            if container.name not in cuts:
                return container
            cut = {resource: parse_quantity(manifest_quantity(resource, cuts[container.name]))}
            # An extended resource's limit must equal its request. The others stay, so that the pod can burst as before.
            limits = {**container.limits, **cut} if "/" in resource else container.limits
            return replace(container, requests={**container.requests, **cut}, limits=limits)

        if "" in cuts:
            return replace(
                spec,
                pod_requests={**spec.pod_requests, resource: parse_quantity(manifest_quantity(resource, cuts[""]))},
            )
        return spec.with_containers(lowered)

    def _cuts(self) -> dict[str, int]:
        """By container; the empty name is the pod's own request. The large containers share the cut in proportion."""
        model, resource = self.model, self.resource
        room = self.size - model.overhead.get(resource, 0)
        if resource in model.pod_requests:
            return {"": room}
        asks = {one.name: one.requests.get(resource, 0) for one in model.containers + model.init_containers}
        sidecars = sum(asks[one.name] for one in model.init_containers if one.sidecar)
        apps = [one.name for one in model.containers]
        own = {name: asks[name] for name in apps if name in self.containers}
        large = {name: ask for name, ask in own.items() if ask and 4 * ask >= max(own.values())}
        left = room - sidecars - sum(asks[name] for name in apps if name not in large)
        sizes = {name: ask * left // sum(large.values()) for name, ask in large.items()}
        sizes |= {c.name: room - sidecars for c in model.init_containers if not c.sidecar and c.name in self.containers}
        rounded = {
            name: next(round_amounts_below(resource, size + 1), 0) for name, size in sizes.items() if size < asks[name]
        }
        return {name: size for name, size in rounded.items() if size}


class Tolerate(PodSpecStep, frozen=True):
    taint: Taint

    cost = 4.0

    @property
    def identity(self) -> Hashable:
        return self.taint

    @property
    def summary(self) -> str:
        return f"tolerate {self.taint}"

    @property
    def cautions(self) -> Iterable[str]:
        return [f"Nodes tainted {self.taint.key} were set aside for other work."]

    def edited(self, spec: PodSpec) -> PodSpec:
        key, value, effect = self.taint.key, self.taint.value, self.taint.effect
        toleration = Toleration(key, "Equal" if value else "Exists", value, effect)
        return replace(spec, tolerations=(*spec.tolerations, toleration))


class DropSelector(PodSpecStep, frozen=True):
    key: str
    value: str

    cost = 5.0

    @property
    def identity(self) -> Hashable:
        return DropSelector, self.key

    @property
    def summary(self) -> str:
        return f"drop the node selector {self.key}={self.value}"

    @property
    def cautions(self) -> Iterable[str]:
        return [f"Its pods may then run on nodes without {self.key}={self.value}."]

    def edited(self, spec: PodSpec) -> PodSpec:
        return replace(spec, node_selector={key: value for key, value in spec.node_selector.items() if key != self.key})


class RelaxNodeAffinity(PodSpecStep, frozen=True):
    """Turns what the required node affinity says of one label into a preference."""

    key: str

    cost = 5.0

    @property
    def identity(self) -> Hashable:
        return RelaxNodeAffinity, self.key

    @property
    def summary(self) -> str:
        return f"make its node affinity for {self.key} a preference"

    def edited(self, spec: PodSpec) -> PodSpec:
        own = spec.affinity.node_affinity
        terms = own.required.node_selector_terms if own.required else ()
        kept = [replace(t, match_expressions=tuple(r for r in t.match_expressions if r.key != self.key)) for t in terms]
        if not own.required or tuple(kept) == terms:
            return spec
        wishes = [PreferredSchedulingTerm(_PREFERENCE, term) for term in terms if term not in kept]
        unbounded = any(not (term.match_expressions or term.match_fields) for term in kept)
        required = None if unbounded else replace(own.required, node_selector_terms=tuple(kept))
        own = replace(own, required=required, preferred=(*own.preferred, *wishes))
        return replace(spec, affinity=replace(spec.affinity, node_affinity=own))


class RelaxPodAffinity(PodSpecStep, frozen=True):
    """Turns the required terms for one topology into preferences."""

    side: str
    topology_key: str

    cost = 5.0

    @property
    def identity(self) -> Hashable:
        return self.side, self.topology_key

    @property
    def summary(self) -> str:
        kind = "anti-affinity" if "anti" in self.side else "pod affinity"
        return f"make its {kind} by {short_resource_name(self.topology_key)} a preference"

    @property
    def cautions(self) -> Iterable[str]:
        slow = "The scheduler may take five minutes to retry a pod that its old replicas kept out."
        return ["Replicas may then fail together.", slow] if "anti" in self.side else []

    def edited(self, spec: PodSpec) -> PodSpec:
        side = getattr(spec.affinity, self.side)
        kept = tuple(term for term in side.required if term.topology_key != self.topology_key)
        wishes = [WeightedPodAffinityTerm(_PREFERENCE, term) for term in side.required if term not in kept]
        side = replace(side, required=kept, preferred=(*side.preferred, *wishes))
        return replace(spec, affinity=replace(spec.affinity, **{self.side: side}))


class RelaxTopologySpread(PodSpecStep, frozen=True):
    topology_key: str

    cost = 4.5
    cautions = ("Replicas may then fail together.",)

    @property
    def identity(self) -> Hashable:
        return RelaxTopologySpread, self.topology_key

    @property
    def summary(self) -> str:
        return f"make its spread by {short_resource_name(self.topology_key)} a preference"

    def edited(self, spec: PodSpec) -> PodSpec:
        # The API allows one constraint for each key and kind.
        own = sorted((one for one in spec.spread if one.topology_key == self.topology_key), key=lambda one: one.is_hard)
        soft = [replace(one, when_unsatisfiable="ScheduleAnyway", min_domains=None) for one in own[:1]]
        return replace(spec, spread=(*(one for one in spec.spread if one not in own), *soft))
