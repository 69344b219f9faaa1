"""The objects that refer to a workload or its pods."""

from msgspec import field

from ullage.model.record import Time, WorkloadRef
from ullage.model.resources import MEASURED_RESOURCES
from ullage.model.selector import Selector
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, interned_labels, object_fields
from ullage.model.workload import Event, PodAutoscaler, PodDisruptionBudget, Service


class _Subject(NameReference):
    kind: str = ""


class _ServiceSpec(WireStruct):
    selector: dict[str, str] = {}


class WireService(WireStruct):
    metadata: ObjectMeta
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)


def decode_service(wire: WireService) -> Service:
    return Service(*object_fields(wire.metadata, namespaced=True), interned_labels(wire.spec.selector))


class _BudgetSpec(WireStruct):
    selector: Selector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(WireStruct):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    disrupted_pods: dict[str, str] = {}


class WirePodDisruptionBudget(WireStruct):
    metadata: ObjectMeta
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus | None = None


def decode_disruption_budget(wire: WirePodDisruptionBudget) -> PodDisruptionBudget:
    status = wire.status or _BudgetStatus()
    allowed, disrupted = status.disruptions_allowed, frozenset(status.disrupted_pods)
    frees = (
        wire.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or 0 < status.desired_healthy <= status.current_healthy
    )
    return PodDisruptionBudget(
        *object_fields(wire.metadata, namespaced=True), wire.spec.selector, allowed, disrupted, bool(wire.status), frees
    )


class _Target(WireStruct):
    type: str = ""


class _Measured(NameReference):
    target: _Target = field(default_factory=_Target)


class _Metric(WireStruct):
    resource: _Measured | None = None
    container_resource: _Measured | None = None


class _Policy(WireStruct):
    update_mode: str = "Auto"


class _AutoscalerSpec(WireStruct):
    scale_target_ref: _Subject = field(default_factory=_Subject)
    metrics: tuple[_Metric, ...] = ()
    target_ref: _Subject = field(default_factory=_Subject)
    update_policy: _Policy = field(default_factory=_Policy)


class WireAutoscaler(WireStruct):
    metadata: ObjectMeta
    spec: _AutoscalerSpec = field(default_factory=_AutoscalerSpec)


def decode_horizontal_autoscaler(wire: WireAutoscaler) -> PodAutoscaler:
    target, metrics = wire.spec.scale_target_ref, wire.spec.metrics
    measured = filter(None, (metric.resource or metric.container_resource for metric in metrics))
    resources = [one.name for one in measured if one.target.type == "Utilization"] if metrics else ["cpu"]
    return PodAutoscaler(
        *object_fields(wire.metadata, namespaced=True), WorkloadRef(target.kind, target.name), frozenset(resources)
    )


def decode_vertical_autoscaler(wire: WireAutoscaler) -> PodAutoscaler:
    target, resources = wire.spec.target_ref, () if wire.spec.update_policy.update_mode == "Off" else MEASURED_RESOURCES
    return PodAutoscaler(
        *object_fields(wire.metadata, namespaced=True), WorkloadRef(target.kind, target.name), frozenset(resources)
    )


class _Series(WireStruct):
    last_observed_time: Time | None = None


class _Reporter(WireStruct):
    component: str = ""


class WireEvent(WireStruct):
    metadata: ObjectMeta
    involved_object: _Subject = field(default_factory=_Subject)
    type: str = ""
    reason: str = ""
    message: str = ""
    source: _Reporter = field(default_factory=_Reporter)
    reporting_component: str = ""
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: _Series | None = None


def decode_event(wire: WireEvent) -> Event:
    first = wire.first_timestamp or wire.event_time or wire.metadata.creation_timestamp
    return Event(
        *object_fields(wire.metadata, namespaced=True),
        reason=wire.reason,
        message=wire.message,
        subject_kind=wire.involved_object.kind,
        subject=wire.involved_object.name,
        first_seen=first,
        last_seen=(wire.series.last_observed_time if wire.series else None) or wire.last_timestamp or first,
        warning=wire.type == "Warning",
        reporter=wire.source.component or wire.reporting_component,
    )
