"""The objects that refer to a workload or its pods."""

from msgspec import field

from ullage.model.record import Time
from ullage.model.resources import MEASURED
from ullage.model.selector import Selector
from ullage.model.workload import Autoscaler, Budget, Event, Service
from ullage.sources.decode.wire import Metadata, Named, Wire, identity, shared_labels


class _Subject(Named):
    kind: str = ""


class _ServiceSpec(Wire):
    selector: dict[str, str] = {}


class WireService(Wire):
    metadata: Metadata
    spec: _ServiceSpec = field(default_factory=_ServiceSpec)


def service(wire: WireService) -> Service:
    return Service(*identity(wire.metadata, namespaced=True), shared_labels(wire.spec.selector))


class _BudgetSpec(Wire):
    selector: Selector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Wire):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    disrupted_pods: dict[str, str] = {}


class WireBudget(Wire):
    metadata: Metadata
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: _BudgetStatus | None = None


def budget(wire: WireBudget) -> Budget:
    status = wire.status or _BudgetStatus()
    allowed, disrupted = status.disruptions_allowed, frozenset(status.disrupted_pods)
    frees = (
        wire.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" or 0 < status.desired_healthy <= status.current_healthy
    )
    return Budget(
        *identity(wire.metadata, namespaced=True), wire.spec.selector, allowed, disrupted, bool(wire.status), frees
    )


class _Target(Wire):
    type: str = ""


class _Measured(Named):
    target: _Target = field(default_factory=_Target)


class _Metric(Wire):
    resource: _Measured | None = None
    container_resource: _Measured | None = None


class _Policy(Wire):
    update_mode: str = "Auto"


class _AutoscalerSpec(Wire):
    scale_target_ref: _Subject = field(default_factory=_Subject)
    metrics: tuple[_Metric, ...] = ()
    target_ref: _Subject = field(default_factory=_Subject)
    update_policy: _Policy = field(default_factory=_Policy)


class WireAutoscaler(Wire):
    metadata: Metadata
    spec: _AutoscalerSpec = field(default_factory=_AutoscalerSpec)


def horizontal_autoscaler(wire: WireAutoscaler) -> Autoscaler:
    target, metrics = wire.spec.scale_target_ref, wire.spec.metrics
    measured = filter(None, (metric.resource or metric.container_resource for metric in metrics))
    resources = [one.name for one in measured if one.target.type == "Utilization"] if metrics else ["cpu"]
    return Autoscaler(*identity(wire.metadata, namespaced=True), (target.kind, target.name), frozenset(resources))


def vertical_autoscaler(wire: WireAutoscaler) -> Autoscaler:
    target, resources = wire.spec.target_ref, () if wire.spec.update_policy.update_mode == "Off" else MEASURED
    return Autoscaler(*identity(wire.metadata, namespaced=True), (target.kind, target.name), frozenset(resources))


class _Series(Wire):
    last_observed_time: Time | None = None


class _Reporter(Wire):
    component: str = ""


class WireEvent(Wire):
    metadata: Metadata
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


def event(wire: WireEvent) -> Event:
    first = wire.first_timestamp or wire.event_time or wire.metadata.creation_timestamp
    return Event(
        *identity(wire.metadata, namespaced=True),
        reason=wire.reason,
        message=wire.message,
        subject_kind=wire.involved_object.kind,
        subject=wire.involved_object.name,
        first_seen=first,
        last_seen=(wire.series.last_observed_time if wire.series else None) or wire.last_timestamp or first,
        warning=wire.type == "Warning",
        reporter=wire.source.component or wire.reporting_component,
    )
