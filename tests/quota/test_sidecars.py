"""Calling AAQ's sidecar calculators, against a real gRPC server.

The server reads and writes protobuf by hand, so these tests also check the schema that Ullage builds.
"""

import json
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from tests.manifests import NOW, decoded, gated_namespace, manifest, pod, quota, snapshot_of
from tests.protobuf import field, fields
from ullage.errors import UllageError
from ullage.quota.aaq.setup import aaq_evaluator
from ullage.quota.aaq.sidecars import SidecarCalculator, SidecarTimeouts, wait_for_sidecars
from ullage.quota.kinds import AAQ_QUOTA

SHORT_TIMEOUTS = SidecarTimeouts(dial=0.5, usage=0.5, health=0.5, rescan=0.05)
PODS = [pod("a/p", labels={"seats": "3"}), pod("a/q")]
# The protobuf encodings of a boolean field that is true.
FIELD_1_TRUE = b"\x08\x01"
FIELD_2_TRUE = b"\x10\x01"


def reply(resources, match=True, error=""):
    """Return an encoded PodUsageResponse."""
    resource_list = field(1, field(1, resources))
    matched = FIELD_2_TRUE if match else b""
    failure = FIELD_1_TRUE + field(2, error.encode()) if error else b""
    return resource_list + matched + field(3, failure)


def pods_in_field(request, number):
    """Return the pods in one field of an encoded PodUsageRequest."""
    return [json.loads(fields(message)[1][0]) for message in fields(request).get(number, [])]


def seats(asked_pod, _):
    """Answer as a calculator that charges each pod the number in its `seats` label."""
    count = asked_pod["metadata"].get("labels", {}).get("seats")
    return reply(json.dumps({"requests.example.com/seats": count} if count else None).encode(), match=bool(count))


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as path:  # A socket's path must be short.
        yield Path(path)


@pytest.fixture
def serve(folder):
    """Return a function that starts a sidecar. Its `answer` takes a pod and the pods of its namespace."""
    servers = []

    def serve(answer, name="sidecar-abcd.sock", healthy=True):
        def usage(request, _):
            (asked_pod,) = pods_in_field(request, 1)
            namespace_pods = pods_in_field(request, 2)
            server.calls.append((asked_pod, namespace_pods))
            return answer(asked_pod, namespace_pods)

        methods = {"PodUsageFunc": usage, "HealthCheck": lambda *_: FIELD_1_TRUE if healthy else b""}
        handlers = {method: grpc.unary_unary_rpc_method_handler(handler) for method, handler in methods.items()}
        server = grpc.server(
            ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("evaluate.PodUsage", handlers)]
        )
        server.calls = []
        server.add_insecure_port(f"unix:{folder / name}")
        server.start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.stop(0).wait()


def pod_documents(_):
    return {document["metadata"]["name"]: json.dumps(document).encode() for document in PODS}


def charges(folder):
    calculator = SidecarCalculator(folder / "sidecar-abcd.sock", pod_documents, SHORT_TIMEOUTS)
    evaluator = aaq_evaluator(snapshot_of(*PODS), NOW, [calculator])
    return [evaluator.usage(decoded(document)) for document in PODS]


def test_a_sidecar_gets_complete_pods_and_its_answer_replaces_the_default_charge(folder, serve):
    server = serve(seats)
    matched, other = charges(folder)
    assert (matched.amounts, matched.calculators) == ({"requests.example.com/seats": 3000}, ("sidecar-abcd.sock",))
    assert (other.calculators, other.errors) == (("kubernetes",), ())
    assert server.calls[0] == (PODS[0], PODS)


@pytest.mark.parametrize(
    ("answer", "cause", "calls"),
    [
        (lambda *_: reply(b"{}", error="out of cheese"), "out of cheese", 20),
        (lambda *_: reply(b""), "truncated", 20),
        (lambda *_: reply(b'{"cpu": "lots"}'), "not a quantity", 20),
        (lambda *_: b"\xff", "not in AAQ's protocol", 20),
        (lambda *_: 1 / 0, "division by zero", 20),
        (lambda *_: time.sleep(1), "no answer in 0.5 s", 1),
    ],
)
def test_a_failing_or_slow_sidecar_gives_the_default_charge_and_an_error(folder, serve, answer, cause, calls):
    server = serve(answer)
    for charge in charges(folder):
        assert (charge.amounts["cpu"], cause in charge.errors[0]) == (1000, True)
    assert len(server.calls) == calls


def test_a_stopped_sidecar_is_reported(folder, serve):
    serve(seats).stop(0).wait()
    assert all("nothing answers on its socket" in charge.errors[0] for charge in charges(folder))


def test_waiting_ends_when_enough_sockets_are_healthy(folder, serve):
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(folder / "dead.sock"))
    serve(seats, "first")
    with pytest.raises(UllageError, match="1 of 2 sidecar calculators answered"):
        wait_for_sidecars(folder, 2, 0.1, pod_documents, SHORT_TIMEOUTS)
    threading.Timer(0.3, serve, (seats, "late")).start()
    sidecars = wait_for_sidecars(folder, 2, 20, pod_documents, SHORT_TIMEOUTS)
    assert [sidecar.name for sidecar in sidecars] == ["first", "late"]


def test_waiting_fails_on_a_missing_folder_or_any_unhealthy_sidecar(folder, serve):
    assert wait_for_sidecars(folder / "absent", 0, 1, pod_documents) == []
    with pytest.raises(UllageError, match="absent: No such file"):
        wait_for_sidecars(folder / "absent", 1, 1, pod_documents)
    serve(seats, "good")
    serve(seats, "sick", healthy=False)
    with pytest.raises(UllageError, match="sick failed its health check"):
        wait_for_sidecars(folder, 1, 1, pod_documents, SHORT_TIMEOUTS)


def test_the_commands_use_sidecars(folder, serve, ullage, dump):
    settings = manifest("AAQ", "aaq", spec={"configuration": {"sidecarEvaluators": [{"name": "seats"}]}})
    limit = quota("a/q", {"requests.example.com/seats": "4"}, kind=AAQ_QUOTA)
    source = ("--from", dump(settings, gated_namespace("a"), limit, *PODS), "-o", "json")
    assert "can't reach" in ullage("quotas", *source).rows("quotas")["q"]["recount_doubts"][0]
    server = serve(seats)
    source = (*source, "--aaq-sockets", folder)
    row = ullage("quotas", *source).rows("quotas")["q"]
    assert (row["recount"], row["recount_doubts"]) == ({"requests.example.com/seats": 3}, [])
    (answer,) = ullage("why", "--manifest", dump(pod("a/new", labels={"seats": "2"}), name="new"), *source).json["pods"]
    assert (answer["admission"]["verdict"], answer["not_evaluated"]) == (
        "gated",
        ["whether a node has room: there are no nodes"],
    )
    assert "schedulingGates" not in server.calls[-1][0]["spec"]
