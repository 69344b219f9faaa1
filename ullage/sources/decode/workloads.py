from collections.abc import Callable

from msgspec import Raw, field, json

from ullage.model.pod import Pod
from ullage.model.record import Condition, Time
from ullage.model.workload import Event, Workload
from ullage.sources.decode.pods import WirePod, pod
from ullage.sources.decode.wire import Metadata, Wire, decode, identity


class _Spec(Wire):
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    template: Raw = field(default_factory=lambda: Raw(b"{}"))


class _Template(Wire):
    metadata: dict[str, object] = {}
    spec: dict[str, object] = {}


class _Status(Wire):
    replicas: int = 0
    desired_number_scheduled: int = 1
    current_number_scheduled: int = 0
    active: int = 0
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class WireWorkload(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def decoder(kind: str) -> Callable[[WireWorkload], Workload]:
    def workload(wire: WireWorkload) -> Workload:
        metadata, (wanted, present) = wire.metadata, _counts(kind, wire)
        true = {condition.type: condition for condition in wire.status.conditions if condition.status == "True"}
        missing = 0 if true.keys() & {"Complete", "Failed"} or metadata.deletion_timestamp else max(0, wanted - present)
        deployment = next((owner.name for owner in metadata.owner_references if owner.kind == "Deployment"), "")
        return Workload(
            *identity(metadata, namespaced=True),
            kind=str(kind),
            parent=deployment or metadata.name,
            wanted=wanted,
            missing=missing,
            # Decoding every template of every old ReplicaSet would cost as much as the pods do.
            template=template_pod(template_document(metadata, wire.spec.template)) if missing else None,
            failure=true.get("ReplicaFailure"),
        )

    return workload


def _counts(kind: str, wire: WireWorkload) -> tuple[int, int]:
    """How many pods should exist, and how many do."""
    spec, status = wire.spec, wire.status
    if kind == "DaemonSet":
        return status.desired_number_scheduled, status.current_number_scheduled
    if kind == "Job":
        left = (
            spec.parallelism * (not status.succeeded)
            if spec.completions is None
            else spec.completions - status.succeeded
        )
        return 0 if spec.suspend else min(spec.parallelism, left), status.active
    return spec.replicas, status.replicas


def template_document(owner: Metadata, template: Raw) -> bytes:
    """The pod that a template describes, under its owner's name."""
    made = decode(template, _Template)
    metadata = made.metadata | {"name": owner.name, "namespace": owner.namespace or "default"}
    return json.encode({"kind": "Pod", "metadata": metadata, "spec": made.spec})


def template_pod(document: bytes) -> Pod:
    return pod(decode(document, WirePod))


class _Subject(Wire):
    kind: str = ""
    name: str = ""


class _Series(Wire):
    last_observed_time: Time | None = None


class WireEvent(Wire):
    metadata: Metadata
    involved_object: _Subject = field(default_factory=_Subject)
    reason: str = ""
    message: str = ""
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None
    series: _Series | None = None


def event(wire: WireEvent) -> Event:
    first = wire.first_timestamp or wire.event_time or wire.metadata.creation_timestamp
    last = (wire.series.last_observed_time if wire.series else None) or wire.last_timestamp or first
    subject = wire.involved_object
    return Event(
        *identity(wire.metadata, namespaced=True), wire.reason, wire.message, subject.kind, subject.name, first, last
    )
