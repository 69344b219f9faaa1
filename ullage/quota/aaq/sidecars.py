"""AAQ's sidecar calculators: plaintext gRPC on Unix sockets. Needs the `sidecars` extra."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ullage.errors import UllageError
from ullage.model.pod import Pod
from ullage.model.quantity import format_quantity
from ullage.model.resources import Amounts
from ullage.model.wire import Quantities, parse_amounts

try:
    import grpc
    from google.protobuf import descriptor_pb2, message_factory
    from google.protobuf.message import DecodeError
except ImportError:
    raise UllageError("sidecar calculators need gRPC: install Ullage with its `sidecars` extra") from None

PodDocuments = Callable[[str], Mapping[str, bytes]]
"""Gives a namespace's whole pods, by name."""

# Each message's fields, in the order of their numbers. A type in brackets is repeated.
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
    """In seconds. All but the last are AAQ's."""

    dial: float = 2
    usage: float = 60
    health: float = 1
    rescan: float = 1
    rest: float = 30
    """A sidecar that gave no answer is not asked again for this long, or each pod would wait for it ten times."""


AAQ_TIMEOUTS = SidecarTimeouts()


class _NoAnswerError(UllageError):
    pass


class _UndialableError(_NoAnswerError):
    pass


class SidecarCalculator:
    def __init__(self, socket: Path, documents: PodDocuments, deadlines: SidecarTimeouts = AAQ_TIMEOUTS) -> None:
        self.name = socket.name
        self._socket, self._documents, self._deadlines = socket, documents, deadlines
        self._namespace: tuple[Collection[Pod], Mapping[str, bytes]] = (), {}
        self._resting: tuple[float, str] = 0.0, ""

    def healthy(self) -> bool:
        request = _message("HealthCheckRequest")()
        return bool(self._call("HealthCheck", request, "HealthCheckResponse", self._deadlines.health).healthy)

    def __call__(self, pod: Pod, pods: Collection[Pod]) -> Amounts | None:
        if time.monotonic() < self._resting[0]:
            raise UllageError(self._resting[1])
        if self._namespace[0] is not pods:
            self._namespace = pods, self._documents(pod.namespace)
        whole = self._namespace[1]
        request = _message("PodUsageRequest")(
            pod={"podJson": _as_asked(pod, whole)},
            podsState=[{"podJson": whole[other.name]} for other in pods if other.name in whole],
        )
        try:
            reply = self._call("PodUsageFunc", request, "PodUsageResponse", self._deadlines.usage)
        except _NoAnswerError as error:
            self._resting = time.monotonic() + self._deadlines.rest, str(error)
            raise
        if reply.error.error:
            raise UllageError(reply.error.errorMessage)
        usage = parse_amounts(msgspec.json.decode(reply.resourceList.resourceListJson, type=Quantities | None) or {})
        return usage if reply.match else None

    def _call(self, method: str, request: Any, reply: str, seconds: float) -> Any:
        with grpc.insecure_channel(f"unix:{self._socket.absolute()}", _CHANNEL_OPTIONS) as channel:
            try:
                grpc.channel_ready_future(channel).result(self._deadlines.dial)
                answer = channel.unary_unary(f"/evaluate.PodUsage/{method}")(request.SerializeToString(), seconds)
                return _message(reply).FromString(answer)
            except grpc.FutureTimeoutError:
                raise _UndialableError("nothing answers on its socket") from None
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise _NoAnswerError(f"no answer in {seconds:g} s") from None
                raise UllageError(error.details()) from None
            except DecodeError:
                raise UllageError("its reply is not in AAQ's protocol") from None


def wait_for_sidecars(
    folder: Path, wanted: int, seconds: float, documents: PodDocuments, deadlines: SidecarTimeouts = AAQ_TIMEOUTS
) -> list[SidecarCalculator]:
    """Waits until at least `wanted` sockets are healthy. A failed health check fails them all."""
    give_up = time.monotonic() + seconds
    while wanted:
        try:
            found = [
                SidecarCalculator(path, documents, deadlines) for path in sorted(folder.iterdir()) if path.is_socket()
            ]
        except OSError as error:
            raise UllageError(f"{folder}: {error.strerror}") from None
        if len(healthy := [sidecar for sidecar in found if _is_up(sidecar)]) >= wanted:
            return healthy
        if time.monotonic() >= give_up:
            raise UllageError(f"{folder}: {len(healthy)} of {wanted} sidecar calculators answered in {seconds:g} s")
        time.sleep(deadlines.rescan)
    return []


def _is_up(sidecar: SidecarCalculator) -> bool:
    try:
        if sidecar.healthy():
            return True
        cause = "it says that it is not healthy"
    except _UndialableError:
        return False
    except UllageError as error:
        cause = str(error)
    raise UllageError(f"the sidecar calculator {sidecar.name} failed its health check: {cause}")


def _as_asked(pod: Pod, whole: Mapping[str, bytes]) -> bytes:
    """The stored pod, with the gates and the defaulted resources of the record that is being judged."""
    if pod.name not in whole:
        raise UllageError(f"the whole of pod {pod.key} could not be read")
    document = msgspec.json.decode(whole[pod.name])
    spec = document["spec"]
    if not pod.spec.gates:
        spec.pop("schedulingGates", None)
    for key, containers in (("containers", pod.spec.containers), ("initContainers", pod.spec.init_containers)):
        for written, container in zip(spec.get(key) or (), containers, strict=False):
            for side, sizes in (("requests", container.requests), ("limits", container.limits)):
                if sizes:
                    quantities = {name: format_quantity(size) for name, size in sizes.items()}
                    written["resources"] = (written.get("resources") or {}) | {side: quantities}
    return msgspec.json.encode(document)


def _message(name: str) -> Any:
    return _classes()[f"evaluate.{name}"]


@cache
def _classes() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="evaluate.proto", package="evaluate", syntax="proto3")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for number, (name, written) in enumerate(fields.items(), start=1):
            kind = written.strip("[]")
            label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            typed = {"type_name": f".evaluate.{kind}"} if kind in _MESSAGES else {}
            code = field.TYPE_MESSAGE if typed else getattr(field, f"TYPE_{kind.upper()}")
            described.field.add(name=name, number=number, label=label, type=code, **typed)
    return message_factory.GetMessages([file])
