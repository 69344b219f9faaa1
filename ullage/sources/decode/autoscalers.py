"""Decodes HorizontalPodAutoscalers and VerticalPodAutoscalers.

Both become one type of record: the workload that is scaled, and the resources whose requests matter to the autoscaler.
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
        *object_fields(wire.metadata, namespaced=True), WorkloadRef(target.kind, target.name), frozenset(resources)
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
