"""Decodes HorizontalPodAutoscalers, VerticalPodAutoscalers and KEDA's ScaledObjects.

All become one type of record: the workload that is scaled, and the resources whose requests matter to the autoscaler.
"""

from msgspec import field

from ullage.model.record import WorkloadRef
from ullage.model.resources import CPU, MEASURED_RESOURCES
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, object_fields
from ullage.model.workload import PodAutoscaler


class _TargetReference(NameReference):
    kind: str = ""


class _MetricTarget(WireStruct):
    type: str = ""


class _ResourceMetric(NameReference):
    target: _MetricTarget = field(default_factory=_MetricTarget)


class _Metric(WireStruct):
    resource: _ResourceMetric | None = None
    container_resource: _ResourceMetric | None = None


class _HorizontalSpec(WireStruct):
    scale_target_ref: _TargetReference = field(default_factory=_TargetReference)
    metrics: tuple[_Metric, ...] = ()
    min_replicas: int = 1


class WireHorizontalPodAutoscaler(WireStruct):
    """The fields of a HorizontalPodAutoscaler that Ullage reads."""

    metadata: ObjectMeta
    spec: _HorizontalSpec = field(default_factory=_HorizontalSpec)


def decode_horizontal_autoscaler(wire: WireHorizontalPodAutoscaler) -> PodAutoscaler:
    """Return the record. Its resources are those with a utilization target, which is a share of the request."""
    resources = set()
    for metric in wire.spec.metrics:
        resource = metric.resource or metric.container_resource
        if resource and resource.target.type == "Utilization":
            resources.add(resource.name)
    if not wire.spec.metrics:
        resources.add(CPU)  # The default metric.
    target = wire.spec.scale_target_ref
    return PodAutoscaler(
        *object_fields(wire.metadata, namespaced=True),
        WorkloadRef(target.kind, target.name),
        frozenset(resources),
        wire.spec.min_replicas,
    )


class _ScaledObjectSpec(WireStruct):
    scale_target_ref: _TargetReference = field(default_factory=_TargetReference)
    min_replica_count: int = 0


class WireScaledObject(WireStruct):
    """The fields of a KEDA ScaledObject that Ullage reads."""

    metadata: ObjectMeta
    spec: _ScaledObjectSpec = field(default_factory=_ScaledObjectSpec)


def decode_scaled_object(wire: WireScaledObject) -> PodAutoscaler:
    """Return the HorizontalPodAutoscaler that KEDA creates for a ScaledObject."""
    namespace, name, labels, created = object_fields(wire.metadata, namespaced=True)
    reference = wire.spec.scale_target_ref
    target = WorkloadRef(reference.kind or "Deployment", reference.name)
    return PodAutoscaler(
        namespace, f"keda-hpa-{name}", labels, created, target, frozenset(), wire.spec.min_replica_count
    )


class _UpdatePolicy(WireStruct):
    update_mode: str = "Auto"


class _VerticalSpec(WireStruct):
    target_ref: _TargetReference = field(default_factory=_TargetReference)
    update_policy: _UpdatePolicy = field(default_factory=_UpdatePolicy)


class WireVerticalPodAutoscaler(WireStruct):
    """The fields of a VerticalPodAutoscaler that Ullage reads."""

    metadata: ObjectMeta
    spec: _VerticalSpec = field(default_factory=_VerticalSpec)


def decode_vertical_autoscaler(wire: WireVerticalPodAutoscaler) -> PodAutoscaler:
    """Return the record. Its resources are CPU and memory, or none if the autoscaler only recommends."""
    resources = () if wire.spec.update_policy.update_mode == "Off" else MEASURED_RESOURCES
    target = wire.spec.target_ref
    return PodAutoscaler(
        *object_fields(wire.metadata, namespaced=True), WorkloadRef(target.kind, target.name), frozenset(resources)
    )
