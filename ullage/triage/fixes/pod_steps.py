"""The steps of a fix that change where a workload's pods may run."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from ullage.framework.steps import FixStep, PodSpecStep
from ullage.model.placement import (
    NodeSelectorTerm,
    PreferredSchedulingTerm,
    Taint,
    Toleration,
    WeightedPodAffinityTerm,
)
from ullage.model.pod import PodSpec
from ullage.model.wording import short_resource_name

PREEMPTS = "PreemptLowerPriority"
_HIGHEST_WEIGHT = 100
_FAIL_TOGETHER = "Its replicas may then run close together, and so fail together."
_COST_OF_OTHER_NODES = 6.0
"""Moving a workload onto nodes that were not meant for it is more invasive than adding nodes to its own pool."""


def edited_spec(spec: PodSpec, steps: Sequence[FixStep]) -> PodSpec:
    """Return the spec after all the steps."""
    for step in steps:
        if isinstance(step, PodSpecStep):
            spec = step.edited(spec)
    return spec


class RecreateOutdatedPods(PodSpecStep, frozen=True):
    """Deletes a StatefulSet's waiting pods, so that they are made again from its current template."""

    summary = "replace the pods that were made from an earlier template"
    cost = 1.0

    def edited(self, spec: PodSpec) -> PodSpec:
        return spec


class Tolerate(PodSpecStep, frozen=True):
    """Adds a toleration for a taint."""

    taint: Taint
    cost = _COST_OF_OTHER_NODES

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
        taint = self.taint
        toleration = Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)
        return replace(spec, tolerations=(*spec.tolerations, toleration))


class DropSelector(PodSpecStep, frozen=True):
    """Removes one label from the node selector."""

    key: str
    value: str
    cost = _COST_OF_OTHER_NODES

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
    """Turns what the required node affinity says about one label into a preference."""

    key: str
    cost = _COST_OF_OTHER_NODES

    @property
    def identity(self) -> Hashable:
        return RelaxNodeAffinity, self.key

    @property
    def summary(self) -> str:
        return f"make its node affinity for {self.key} a preference"

    def edited(self, spec: PodSpec) -> PodSpec:
        affinity = spec.affinity.node_affinity
        if not affinity.required:
            return spec
        terms = affinity.required.node_selector_terms
        relaxed = tuple(map(self._without_key, terms))
        if relaxed == terms:
            return spec
        preferences = [PreferredSchedulingTerm(_HIGHEST_WEIGHT, term) for term in terms if term not in relaxed]
        # An empty term would match no node. What is meant is that any node will do, which is no requirement at all.
        any_node = any(not (term.match_expressions or term.match_fields) for term in relaxed)
        required = None if any_node else replace(affinity.required, node_selector_terms=relaxed)
        affinity = replace(affinity, required=required, preferred=(*affinity.preferred, *preferences))
        return replace(spec, affinity=replace(spec.affinity, node_affinity=affinity))

    def _without_key(self, term: NodeSelectorTerm) -> NodeSelectorTerm:
        others = tuple(requirement for requirement in term.match_expressions if requirement.key != self.key)
        return replace(term, match_expressions=others)


class RelaxPodAffinity(PodSpecStep, frozen=True):
    """Turns the required pod affinity or anti-affinity terms for one topology key into preferences."""

    field: Literal["pod_affinity", "pod_anti_affinity"]
    topology_key: str
    cost = 5.0

    @property
    def identity(self) -> Hashable:
        return self.field, self.topology_key

    @property
    def summary(self) -> str:
        rule = "pod affinity" if self.field == "pod_affinity" else "anti-affinity"
        return f"make its {rule} by {short_resource_name(self.topology_key)} a preference"

    @property
    def cautions(self) -> Iterable[str]:
        if self.field == "pod_affinity":
            return []
        return [_FAIL_TOGETHER, "The scheduler may take five minutes to retry a pod that the old replicas kept out."]

    def edited(self, spec: PodSpec) -> PodSpec:
        rules = getattr(spec.affinity, self.field)
        required = tuple(term for term in rules.required if term.topology_key != self.topology_key)
        preferences = [
            WeightedPodAffinityTerm(_HIGHEST_WEIGHT, term) for term in rules.required if term not in required
        ]
        rules = replace(rules, required=required, preferred=(*rules.preferred, *preferences))
        return replace(spec, affinity=replace(spec.affinity, **{self.field: rules}))


class HonorTaintsInSpread(PodSpecStep, frozen=True):
    """Makes the topology spread constraint for one key leave out the nodes whose taints the pod does not tolerate."""

    topology_key: str
    cost = 2.0
    cautions = ("Nodes that are cordoned or not ready stop counting too, so its pods may gather on the others.",)

    @property
    def identity(self) -> Hashable:
        return HonorTaintsInSpread, self.topology_key

    @property
    def summary(self) -> str:
        return f"set nodeTaintsPolicy: Honor on its spread by {short_resource_name(self.topology_key)}"

    def edited(self, spec: PodSpec) -> PodSpec:
        spread = tuple(
            replace(constraint, node_taints_policy="Honor")
            if constraint.is_hard and constraint.topology_key == self.topology_key
            else constraint
            for constraint in spec.spread
        )
        return replace(spec, spread=spread)


class RelaxTopologySpread(PodSpecStep, frozen=True):
    """Turns the topology spread constraint for one key from DoNotSchedule into ScheduleAnyway."""

    topology_key: str
    cost = 4.5
    cautions = (_FAIL_TOGETHER,)

    @property
    def identity(self) -> Hashable:
        return RelaxTopologySpread, self.topology_key

    @property
    def summary(self) -> str:
        return f"make its spread by {short_resource_name(self.topology_key)} a preference"

    def edited(self, spec: PodSpec) -> PodSpec:
        for_key = [constraint for constraint in spec.spread if constraint.topology_key == self.topology_key]
        if not for_key:
            return spec
        others = [constraint for constraint in spec.spread if constraint not in for_key]
        # The API allows only one ScheduleAnyway constraint for a key, so one that is there already is kept.
        kept = min(for_key, key=lambda constraint: constraint.is_hard)
        return replace(spec, spread=(*others, replace(kept, when_unsatisfiable="ScheduleAnyway", min_domains=None)))


class SetPriorityClass(PodSpecStep, frozen=True):
    """Gives a DaemonSet's pods a higher priority, so that the scheduler preempts others to make room for them."""

    name: str
    priority: int
    cost = 4.0

    @property
    def summary(self) -> str:
        return f"give it the priority class {self.name}"

    @property
    def cautions(self) -> Iterator[str]:
        yield "Its pods then preempt pods of lower priority on every full node, now and later, even against a budget."
        if self.name.startswith("system-"):
            yield f"Some clusters, such as GKE's, allow {self.name} only in a namespace that has a quota for it."

    def edited(self, spec: PodSpec) -> PodSpec:
        return replace(spec, priority_class=self.name, priority=self.priority, preemption_policy=PREEMPTS)
