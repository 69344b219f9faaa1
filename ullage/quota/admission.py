"""Admission to one namespace, in the order of the cluster: defaults, validation, LimitRange, quota, AAQ's gate."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec.structs import replace

from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts, less
from ullage.model.snapshot import Input, Snapshot
from ullage.quota.aaq.registry import Calculator, Charge
from ullage.quota.aaq.setup import GATE, aaq_evaluator, folded, gate_quotas, is_gated
from ullage.quota.bounds import invalid_resources, out_of_bounds
from ullage.quota.checks import Refusal, charged, refusal
from ullage.quota.defaults import as_created
from ullage.quota.scopes import counts
from ullage.quota.usage import pod_usage


class Ruling(StrEnum):
    ADMITTED = "admitted"
    FORBIDDEN = "forbidden"
    RELEASED = "released"
    GATED = "gated"


class Admission(Record, frozen=True):
    verdict: Ruling
    pod: Pod
    """As it would then be stored."""
    refusal: Refusal | None = None
    errors: tuple[str, ...] = ()
    """Of calculators."""


class Door:
    """Pods that it lets through are charged, so that the next finds less room. Use a new one to judge a pod alone."""

    def __init__(
        self, snapshot: Snapshot, namespace: str, now: datetime, calculators: Sequence[Calculator] = ()
    ) -> None:
        self._snapshot, self._namespace, self._now = snapshot, namespace, now
        self._evaluator = aaq_evaluator(snapshot, now, calculators)
        self._quotas: list[Quota] = snapshot.index(Input.QUOTAS).by_name(namespace)
        self._gate_quotas = gate_quotas(snapshot, namespace)
        self._pods = list(snapshot.pods.group(namespace).values())
        self._last_asked: tuple[Pod | None, Charge | None] = None, None
        self._last_made: tuple[Pod, Pod, Amounts, str] | None = None

    def fork(self) -> "Door":
        """What it lets through is charged to it alone."""
        return copy.copy(self)

    @property
    def quotas(self) -> list[Quota]:
        """With all that has been charged and refunded here."""
        return [*self._quotas, *self._gate_quotas]

    def catch_up(self, wide: Mapping[str, Amounts]) -> None:
        """Take on, by name, the usage of cluster-wide quotas that other namespaces' doors have moved."""
        self._gate_quotas = [
            replace(quota, used=wide[quota.name]) if quota.is_wide and quota.name in wide else quota
            for quota in self._gate_quotas
        ]

    def create(self, manifest: Pod) -> Admission:
        if self._last_made is None or self._last_made[0] is not manifest:  # Replicas are defaulted once.
            pod = as_created(manifest, self._snapshot)
            self._last_made = manifest, pod, pod_usage(pod, self._now), self.objection(pod)
        _, pod, usage, objection = self._last_made
        if refused := Refusal(objection) if objection else refusal(self._quotas, pod, usage):
            return Admission(Ruling.FORBIDDEN, pod, refused)
        self._quotas = charged(self._quotas, pod, usage)
        installed = self._gate_quotas or self._snapshot.index(Input.AAQ)
        if installed and is_gated(self._snapshot, self._namespace) and GATE not in pod.spec.gates:
            pod = _with_gates(pod, (*pod.spec.gates, GATE))
        if GATE in pod.spec.gates and self._last_asked[0] is not manifest:  # Replicas ask a sidecar once.
            self._last_asked = manifest, self._evaluator.calculator_usage(ungated(pod), [*self._pods, pod])
        return self.lift_gate(pod, self._last_asked[1])

    def objection(self, pod: Pod) -> str:
        """What the API server would refuse a defaulted pod for, before it looks at quota."""
        return next(filter(None, self._objections(pod)), "")

    def _objections(self, pod: Pod) -> Iterator[str]:
        def lacks(kind: Input, name: str) -> bool:
            return bool(name) and self._snapshot.feed(kind).whole and not self._snapshot.index(kind).get("", name)

        if self._snapshot.namespaces and pod.namespace != "default" and lacks(Input.NAMESPACES, pod.namespace):
            yield f'namespaces "{pod.namespace}" not found'
        if self._snapshot.index(Input.PRIORITY_CLASSES) and lacks(Input.PRIORITY_CLASSES, pod.spec.priority_class):
            yield f"no PriorityClass with name {pod.spec.priority_class} was found"
        if lacks(Input.RUNTIME_CLASSES, pod.spec.runtime_class):
            yield f'pod rejected: RuntimeClass "{pod.spec.runtime_class}" not found'
        yield invalid_resources(pod.spec)
        for limit_range in self._snapshot.index(Input.LIMIT_RANGES).by_name(self._namespace):
            yield out_of_bounds(pod.spec, limit_range)

    def lift_gate(self, pod: Pod, charge: Charge | None = None) -> Admission:
        """For a pod that exists. `charge` is what it would pay without its gates, if that is known already."""
        if others := [gate for gate in pod.spec.gates if gate != GATE]:
            return Admission(Ruling.GATED, pod, Refusal(f"waits for its scheduling gates: {', '.join(others)}"))
        if not pod.spec.gates:
            return Admission(Ruling.ADMITTED, pod)
        free = ungated(pod)
        charge = charge or self._evaluator.calculator_usage(free, self._pods)
        quotas = [folded(quota, self._quotas) for quota in self._gate_quotas]
        if refused := refusal(quotas, free, charge.amounts, constrained=False):
            return Admission(Ruling.GATED, pod, refused, charge.errors)
        self._gate_quotas = charged(self._gate_quotas, free, charge.amounts)
        return Admission(Ruling.RELEASED, free, errors=charge.errors)

    def refund(self, pod: Pod) -> None:
        """Give back what an existing pod is charged, as if it had gone."""

        def without(quotas: list[Quota], usage: Amounts) -> list[Quota]:
            return [
                replace(quota, used=less(quota.used, usage)) if counts(pod, quota.scopes) else quota for quota in quotas
            ]

        if self._quotas:
            self._quotas = without(self._quotas, pod_usage(pod, self._now))
        if self._gate_quotas:
            self._gate_quotas = without(self._gate_quotas, self._evaluator.calculator_usage(pod, self._pods).amounts)


def gate_pass(
    snapshot: Snapshot, namespace: str, now: datetime, calculators: Sequence[Calculator] = ()
) -> list[Admission]:
    """One pass of AAQ's controller. It tries pods in its cache's order, which no one can know; this goes by name."""
    door = Door(snapshot, namespace, now, calculators)
    return [door.lift_gate(pod) for pod in snapshot.pods.by_name(namespace) if pod.spec.gates == (GATE,)]


def ungated(pod: Pod) -> Pod:
    return _with_gates(pod, ())


def _with_gates(pod: Pod, gates: tuple[str, ...]) -> Pod:
    return replace(pod, spec=replace(pod.spec, gates=gates))
