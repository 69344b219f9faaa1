"""Decodes Events of the core API group, whether they were written through that API or through events.k8s.io."""

from msgspec import field

from ullage.model.record import Time
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, object_fields
from ullage.model.workload import Event


class _ObjectReference(NameReference):
    kind: str = ""


class _EventSeries(WireStruct):
    last_observed_time: Time | None = None


class _EventSource(WireStruct):
    component: str = ""


class WireEvent(WireStruct):
    """The fields of an Event that Ullage reads."""

    metadata: ObjectMeta
    involved_object: _ObjectReference = field(default_factory=_ObjectReference)
    type: str = ""
    reason: str = ""
    message: str = ""
    source: _EventSource = field(default_factory=_EventSource)
    reporting_component: str = ""
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: _EventSeries = field(default_factory=_EventSeries)


def decode_event(wire: WireEvent) -> Event:
    first_seen = wire.first_timestamp or wire.event_time or wire.metadata.creation_timestamp
    return Event(
        *object_fields(wire.metadata, namespaced=True),
        reason=wire.reason,
        message=wire.message,
        subject_kind=wire.involved_object.kind,
        subject=wire.involved_object.name,
        first_seen=first_seen,
        last_seen=wire.series.last_observed_time or wire.last_timestamp or first_seen,
        warning=wire.type == "Warning",
        reporter=wire.source.component or wire.reporting_component,
    )
