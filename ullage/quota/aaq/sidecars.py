"""Calls AAQ's sidecar calculators: programs that tell AAQ what to charge a pod, over gRPC on a Unix socket.

This module needs the `sidecars` extra.
"""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ullage.errors import UllageError
from ullage.model.encoding import format_quantities
from ullage.model.pod import Pod
from ullage.model.resources import Amounts
from ullage.model.wire import Quantities, parse_amounts

try:
    import grpc
    from google.protobuf import descriptor_pb2, message_factory
    from google.protobuf.message import DecodeError
except ImportError:
    raise UllageError("sidecar calculators need gRPC: install Ullage with its `sidecars` extra") from None

PodDocuments = Callable[[str], Mapping[str, bytes]]
"""A function that returns the complete JSON of each pod in a namespace, by pod name. A sidecar may read any field."""

# AAQ's protobuf messages. Each has its fields in the order of their numbers. A type in brackets is repeated.
_MESSAGES = {
    "Pod": {"podJson": "bytes"},
    "ResourceList": {"resourceListJson": "bytes"},
    "Error": {"error": "bool", "errorMessage": "string"},
    "PodUsageRequest": {"pod": "Pod", "podsState": "[Pod]"},
    "PodUsageResponse": {"resourceList": "ResourceList", "match": "bool", "error": "Error"},
    "HealthCheckRequest": {},
    "HealthCheckResponse": {"healthy": "bool"},
}
_CHANNEL_OPTIONS = (("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1))


@dataclass(frozen=True)
class SidecarTimeouts:
    """How long to wait for a sidecar, in seconds. All the defaults except `backoff` are AAQ's own."""

    dial: float = 2
    usage: float = 60
    health: float = 1
    rescan: float = 1
    """The pause between two searches for sockets."""
    backoff: float = 30
    """A sidecar that did not answer is not called again for this long. Otherwise every pod would wait for it."""


AAQ_TIMEOUTS = SidecarTimeouts()


class _NoAnswerError(UllageError):
    """The sidecar did not answer in time."""


class _ConnectError(_NoAnswerError):
    """Nothing accepts connections on the sidecar's socket."""


class SidecarCalculator:
    """The `Calculator` that asks one sidecar."""

    def __init__(self, socket: Path, documents: PodDocuments, timeouts: SidecarTimeouts = AAQ_TIMEOUTS) -> None:
        self.name = socket.name
        self._socket = socket
        self._read_documents = documents
        self._timeouts = timeouts
        # The JSON of the namespace that was last asked about. Consecutive calls pass the same collection of pods.
        self._pods: Collection[Pod] = ()
        self._documents: Mapping[str, bytes] = {}
        self._backoff_until = 0.0
        self._backoff_reason = ""

    def healthy(self) -> bool:
        """Return the sidecar's answer to a health check. Raise UllageError if it gives none."""
        request = _message_class("HealthCheckRequest")()
        return bool(self._call("HealthCheck", request, "HealthCheckResponse", self._timeouts.health).healthy)

    def __call__(self, pod: Pod, pods: Collection[Pod]) -> Amounts | None:
        if time.monotonic() < self._backoff_until:
            raise UllageError(self._backoff_reason)
        request = self._usage_request(pod, pods)
        try:
            reply = self._call("PodUsageFunc", request, "PodUsageResponse", self._timeouts.usage)
        except _NoAnswerError as error:
            self._backoff_until = time.monotonic() + self._timeouts.backoff
            self._backoff_reason = str(error)
            raise
        if reply.error.error:
            raise UllageError(reply.error.errorMessage)
        quantities = msgspec.json.decode(reply.resourceList.resourceListJson, type=Quantities | None)
        usage = parse_amounts(quantities or {})
        return usage if reply.match else None

    def _usage_request(self, pod: Pod, pods: Collection[Pod]) -> Any:
        if self._pods is not pods:
            self._documents = self._read_documents(pod.namespace)
            self._pods = pods
        return _message_class("PodUsageRequest")(
            pod={"podJson": _pod_json(pod, self._documents)},
            podsState=[{"podJson": self._documents[other.name]} for other in pods if other.name in self._documents],
        )

    def _call(self, method: str, request: Any, reply_type: str, timeout: float) -> Any:
        with grpc.insecure_channel(f"unix:{self._socket.absolute()}", _CHANNEL_OPTIONS) as channel:
            try:
                grpc.channel_ready_future(channel).result(self._timeouts.dial)
                reply = channel.unary_unary(f"/evaluate.PodUsage/{method}")(request.SerializeToString(), timeout)
                return _message_class(reply_type).FromString(reply)
            except grpc.FutureTimeoutError:
                raise _ConnectError("nothing answers on its socket") from None
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise _NoAnswerError(f"no answer in {timeout:g} s") from None
                raise UllageError(error.details()) from None
            except DecodeError:
                raise UllageError("its reply is not in AAQ's protocol") from None


def wait_for_sidecars(
    folder: Path, wanted: int, seconds: float, documents: PodDocuments, timeouts: SidecarTimeouts = AAQ_TIMEOUTS
) -> list[SidecarCalculator]:
    """Wait until at least `wanted` of the folder's sockets have a healthy sidecar, and return those sidecars.

    Raise UllageError after `seconds`, or at once if any sidecar fails its health check.
    """
    if not wanted:
        return []
    deadline = time.monotonic() + seconds
    while True:
        sidecars = [SidecarCalculator(socket, documents, timeouts) for socket in _sockets_in(folder)]
        healthy = [sidecar for sidecar in sidecars if _is_up(sidecar)]
        if len(healthy) >= wanted:
            return healthy
        if time.monotonic() >= deadline:
            raise UllageError(f"{folder}: {len(healthy)} of {wanted} sidecar calculators answered in {seconds:g} s")
        time.sleep(timeouts.rescan)


def _sockets_in(folder: Path) -> list[Path]:
    try:
        return [path for path in sorted(folder.iterdir()) if path.is_socket()]
    except OSError as error:
        raise UllageError(f"{folder}: {error.strerror}") from None


def _is_up(sidecar: SidecarCalculator) -> bool:
    """Return True for a healthy sidecar, and False for one that is not listening yet. Raise UllageError otherwise."""
    try:
        if sidecar.healthy():
            return True
        cause = "it says that it is not healthy"
    except _ConnectError:
        return False
    except UllageError as error:
        cause = str(error)
    raise UllageError(f"the sidecar calculator {sidecar.name} failed its health check: {cause}")


def _pod_json(pod: Pod, documents: Mapping[str, bytes]) -> bytes:
    """Return the pod's complete JSON, changed to match the record, which may have lost its gates or gained defaults."""
    if pod.name not in documents:
        raise UllageError(f"the complete manifest of pod {pod.key} could not be read")
    document = msgspec.json.decode(documents[pod.name])
    spec = document["spec"]
    if not pod.spec.gates:
        spec.pop("schedulingGates", None)
    for field, containers in (("containers", pod.spec.containers), ("initContainers", pod.spec.init_containers)):
        for container_json, container in zip(spec.get(field) or (), containers, strict=False):
            for key, amounts in (("requests", container.requests), ("limits", container.limits)):
                if amounts:
                    resources = container_json.get("resources") or {}
                    container_json["resources"] = resources | {key: format_quantities(amounts)}
    return msgspec.json.encode(document)


def _message_class(name: str) -> Any:
    return _message_classes()[f"evaluate.{name}"]


@cache
def _message_classes() -> Any:
    """Return the protobuf classes for `_MESSAGES`. They are built at run time, so no generated code is needed."""
    file = descriptor_pb2.FileDescriptorProto(name="evaluate.proto", package="evaluate", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, declared_type) in enumerate(fields.items(), start=1):
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if declared_type.startswith("[") else field.LABEL_OPTIONAL
            type_name = declared_type.strip("[]")
            if type_name in _MESSAGES:
                field.type = field.TYPE_MESSAGE
                field.type_name = f".evaluate.{type_name}"
            else:
                field.type = getattr(field, f"TYPE_{type_name.upper()}")
    return message_factory.GetMessages([file])
