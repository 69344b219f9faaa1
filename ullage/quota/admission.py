"""Admission to one namespace, in the order of the cluster: defaults, validation, LimitRange, quota, AAQ's gate."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec.structs import replace

from ullage import compat
from ullage.model.assumptions import Calculator
from ullage.model.pod import Pod
from ullage.model.quota import Quota
from ullage.model.record import Record
from ullage.model.resources import Amounts, subtract
from ullage.model.snapshot import Snapshot
from ullage.quota.aaq.registry import Charge
from ullage.quota.aaq.setup import AAQ_GATE, aaq_evaluator, gate_quotas, is_gated, with_managed_usage
from ullage.quota.checks import AdmissionRefusal, charge_quotas, check_quotas
from ullage.quota.defaults import apply_defaults
from ullage.quota.kinds import AAQ_CONFIG, RESOURCE_QUOTA
from ullage.quota.scopes import is_counted_in_scopes
from ullage.quota.usage import pod_usage
from ullage.quota.validation import limit_range_error, resource_validation_error
from ullage.sources.kinds import LIMIT_RANGE, NAMESPACE, PRIORITY_CLASS, RUNTIME_CLASS


class AdmissionVerdict(StrEnum):
    ADMITTED = "admitted"
    FORBIDDEN = "forbidden"
    RELEASED = "released"
    GATED = "gated"


class AdmissionResult(Record, frozen=True):
    verdict: AdmissionVerdict
    pod: Pod
    """As it would then be stored."""
    refusal: AdmissionRefusal | None = None
    errors: tuple[str, ...] = ()
    """Of calculators."""


class NamespaceAdmission:
    """Pods that it lets through are charged, so that the next finds less room. Use a new one to judge a pod alone."""

    def __init__(
        self, snapshot: Snapshot, namespace: str, now: datetime, calculators: Sequence[Calculator] = ()
    ) -> None:
        self._snapshot, self._namespace, self._now = snapshot, namespace, now
        self._evaluator = aaq_evaluator(snapshot, now, calculators)
        self._quotas: list[Quota] = snapshot.index(RESOURCE_QUOTA).by_name(namespace)
        self._gate_quotas = gate_quotas(snapshot, namespace)
        self._pods = list(snapshot.pods.group(namespace).values())
        self._last_asked: tuple[Pod | None, Charge | None] = None, None
        self._last_made: tuple[Pod, Pod, Amounts, str] | None = None

    def fork(self) -> "NamespaceAdmission":
        """What it lets through is charged to it alone."""
        return copy.copy(self)

    @property
    def quotas(self) -> list[Quota]:
        """With all that has been charged and refunded here."""
        return [*self._quotas, *self._gate_quotas]

    def sync_cluster_quotas(self, wide: Mapping[str, Amounts]) -> None:
        """Take on, by name, the usage of cluster-wide quotas that other namespaces' doors have moved."""
        self._gate_quotas = [
            replace(quota, used=wide[quota.name]) if quota.is_wide and quota.name in wide else quota
            for quota in self._gate_quotas
        ]

    def create(self, manifest: Pod) -> AdmissionResult:
        if self._last_made is None or self._last_made[0] is not manifest:  # Replicas are defaulted once.
            pod = apply_defaults(manifest, self._snapshot)
            self._last_made = manifest, pod, pod_usage(pod, self._now), self.validate(pod)
        _, pod, usage, objection = self._last_made
        if refused := AdmissionRefusal(objection) if objection else check_quotas(self._quotas, pod, usage):
            return AdmissionResult(AdmissionVerdict.FORBIDDEN, pod, refused)
        self._quotas = charge_quotas(self._quotas, pod, usage)
        installed = self._gate_quotas or self._snapshot.index(AAQ_CONFIG)
        if installed and is_gated(self._snapshot, self._namespace) and AAQ_GATE not in pod.spec.gates:
            pod = _with_gates(pod, (*pod.spec.gates, AAQ_GATE))
        if AAQ_GATE in pod.spec.gates and self._last_asked[0] is not manifest:  # Replicas ask a sidecar once.
            self._last_asked = manifest, self._evaluator.calculator_usage(without_gates(pod), [*self._pods, pod])
        return self.try_ungate(pod, self._last_asked[1])

    def validate(self, pod: Pod) -> str:
        """What the API server would refuse a defaulted pod for, before it looks at quota."""
        return next(filter(None, self._objections(pod)), "")

    def _objections(self, pod: Pod) -> Iterator[str]:
        def lacks(kind: str, name: str) -> bool:
            return (
                bool(name)
                and self._snapshot.sync_status(kind).is_cluster_wide
                and not self._snapshot.index(kind).get("", name)
            )

        if self._snapshot.namespaces and pod.namespace != "default" and lacks(NAMESPACE, pod.namespace):
            yield f'namespaces "{pod.namespace}" not found'
        if self._snapshot.index(PRIORITY_CLASS) and lacks(PRIORITY_CLASS, pod.spec.priority_class):
            yield f"no PriorityClass with name {pod.spec.priority_class} was found"
        if lacks(RUNTIME_CLASS, pod.spec.runtime_class):
            yield f'pod rejected: RuntimeClass "{pod.spec.runtime_class}" not found'
        yield resource_validation_error(pod.spec)
        for limit_range in self._snapshot.index(LIMIT_RANGE).by_name(self._namespace):
            yield limit_range_error(pod.spec, limit_range)

    def try_ungate(self, pod: Pod, charge: Charge | None = None) -> AdmissionResult:
        """For a pod that exists. `charge` is what it would pay without its gates, if that is known already."""
        if others := [gate for gate in pod.spec.gates if gate != AAQ_GATE]:
            return AdmissionResult(
                AdmissionVerdict.GATED, pod, AdmissionRefusal(f"waits for its scheduling gates: {', '.join(others)}")
            )
        if not pod.spec.gates:
            return AdmissionResult(AdmissionVerdict.ADMITTED, pod)
        free = without_gates(pod)
        charge = charge or self._evaluator.calculator_usage(free, self._pods)
        quotas = [with_managed_usage(quota, self._quotas) for quota in self._gate_quotas]
        if refused := check_quotas(quotas, free, charge.amounts, constrained=False):
            return AdmissionResult(AdmissionVerdict.GATED, pod, refused, charge.errors)
        self._gate_quotas = charge_quotas(self._gate_quotas, free, charge.amounts)
        return AdmissionResult(AdmissionVerdict.RELEASED, free, errors=charge.errors)

    def refund(self, pod: Pod) -> None:
        """Give back what an existing pod is charged, as if it had gone."""

        def without(quotas: list[Quota], usage: Amounts) -> list[Quota]:
            return [
                replace(quota, used=subtract(quota.used, usage)) if is_counted_in_scopes(pod, quota.scopes) else quota
                for quota in quotas
            ]

        if self._quotas:
            self._quotas = without(self._quotas, pod_usage(pod, self._now))
        if self._gate_quotas:
            self._gate_quotas = without(self._gate_quotas, self._evaluator.calculator_usage(pod, self._pods).amounts)


def try_ungate_all(
    snapshot: Snapshot, namespace: str, now: datetime, calculators: Sequence[Calculator] = ()
) -> list[AdmissionResult]:
    """One pass of AAQ's controller. It tries pods in its cache's order, which no one can know; this goes by name."""
    door = NamespaceAdmission(snapshot, namespace, now, calculators)
    return [door.try_ungate(pod) for pod in snapshot.pods.by_name(namespace) if pod.spec.gates == (AAQ_GATE,)]


def without_gates(pod: Pod) -> Pod:
    return _with_gates(pod, ())


def _with_gates(pod: Pod, gates: tuple[str, ...]) -> Pod:
    return replace(pod, spec=replace(pod.spec, gates=gates))


# Names from the first release.
Admission = AdmissionResult
Door = NamespaceAdmission
Ruling = AdmissionVerdict
gate_pass = try_ungate_all
compat.keep_old_attributes(
    NamespaceAdmission, lift_gate="try_ungate", objection="validate", catch_up="sync_cluster_quotas"
)
