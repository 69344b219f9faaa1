"""Decodes Events, in the shape of the core API group or in that of events.k8s.io."""

from msgspec import field

from ullage.model.record import Time
from ullage.model.wire import NameReference, ObjectMeta, WireStruct, object_fields
from ullage.model.workload import Event


class _ObjectReference(NameReference):
    kind: str = ""
    uid: str = ""


class _EventSeries(WireStruct):
    last_observed_time: Time | None = None


class _EventSource(WireStruct):
    component: str = ""


class WireEvent(WireStruct):
    """The fields of an Event that Ullage reads."""

    metadata: ObjectMeta
    involved_object: _ObjectReference | None = None
    type: str = ""
    reason: str = ""
    message: str = ""
    source: _EventSource = field(default_factory=_EventSource)
    reporting_component: str = ""
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: _EventSeries = field(default_factory=_EventSeries)

    # The names that events.k8s.io has for some of the fields above.
    regarding: _ObjectReference = field(default_factory=_ObjectReference)
    note: str = ""
    deprecated_source: _EventSource = field(default_factory=_EventSource)
    reporting_controller: str = ""
    deprecated_first_timestamp: Time | None = None
    deprecated_last_timestamp: Time | None = None


def decode_event(wire: WireEvent) -> Event:
    subject = wire.involved_object or wire.regarding
    first_timestamp = wire.first_timestamp or wire.deprecated_first_timestamp
    last_timestamp = wire.last_timestamp or wire.deprecated_last_timestamp
    first_seen = first_timestamp or wire.event_time or wire.metadata.creation_timestamp
    source = wire.source.component or wire.deprecated_source.component
    return Event(
        *object_fields(wire.metadata, namespaced=True),
        reason=wire.reason,
        message=wire.message or wire.note,
        subject_kind=subject.kind,
        subject=subject.name,
        first_seen=first_seen,
        last_seen=wire.series.last_observed_time or last_timestamp or first_seen,
        warning=wire.type == "Warning",
        reporter=source or wire.reporting_component or wire.reporting_controller,
        subject_uid=subject.uid,
    )
