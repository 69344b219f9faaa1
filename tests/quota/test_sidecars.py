"""Against a real gRPC server. It reads and writes the wire format by hand, so the product's schema is checked."""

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

QUICK = SidecarTimeouts(dial=0.5, usage=0.5, health=0.5, rescan=0.05)
PODS = [pod("a/p", labels={"seats": "3"}), pod("a/q")]
TRUE = b"\x01"


def reply(resources, match=True, error=""):
    failure = b"\x08" + TRUE + field(2, error.encode()) if error else b""
    return field(1, field(1, resources)) + (b"\x10" + TRUE) * match + field(3, failure)


def seats(asked, _):
    count = asked["metadata"].get("labels", {}).get("seats")
    return reply(json.dumps({"requests.example.com/seats": count} if count else None).encode(), match=bool(count))


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as short:  # A socket's path must be short.
        yield Path(short)


@pytest.fixture
def serve(folder):
    servers = []

    def serve(answer, name="sidecar-abcd.sock", healthy=True):
        def usage(request, _):
            (asked,), state = ([json.loads(fields(one)[1][0]) for one in fields(request).get(n, [])] for n in (1, 2))
            server.calls.append((asked, state))
            return answer(asked, state)

        methods = {"PodUsageFunc": usage, "HealthCheck": lambda *_: (b"\x08" + TRUE) * healthy}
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


def documents(_):
    return {one["metadata"]["name"]: json.dumps(one).encode() for one in PODS}


def charges(folder):
    calculator = SidecarCalculator(folder / "sidecar-abcd.sock", documents, QUICK)
    evaluator = aaq_evaluator(snapshot_of(*PODS), NOW, [calculator])
    return [evaluator.usage(decoded(one)) for one in PODS]


def test_a_sidecar_gets_whole_pods_and_its_match_replaces_the_usage(folder, serve):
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
def test_a_failing_or_slow_sidecar_leaves_stock_usage_marked_as_doubtful(folder, serve, answer, cause, calls):
    server = serve(answer)
    for charge in charges(folder):
        assert (charge.amounts["cpu"], cause in charge.errors[0]) == (1000, True)
    assert len(server.calls) == calls


def test_a_dead_sidecar(folder, serve):
    serve(seats).stop(0).wait()
    assert all("nothing answers on its socket" in charge.errors[0] for charge in charges(folder))


def test_collection_waits_for_enough_healthy_sockets(folder, serve):
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(folder / "dead.sock"))
    serve(seats, "first")
    with pytest.raises(UllageError, match="1 of 2 sidecar calculators answered"):
        wait_for_sidecars(folder, 2, 0.1, documents, QUICK)
    threading.Timer(0.3, serve, (seats, "late")).start()
    assert [one.name for one in wait_for_sidecars(folder, 2, 20, documents, QUICK)] == ["first", "late"]


def test_collection_fails_whole(folder, serve):
    assert wait_for_sidecars(folder / "absent", 0, 1, documents) == []
    with pytest.raises(UllageError, match="absent: No such file"):
        wait_for_sidecars(folder / "absent", 1, 1, documents)
    serve(seats, "good"), serve(seats, "sick", healthy=False)
    with pytest.raises(UllageError, match="sick failed its health check"):
        wait_for_sidecars(folder, 1, 1, documents, QUICK)


def test_through_the_commands(folder, serve, ullage, dump):
    settings = manifest("AAQ", "aaq", spec={"configuration": {"sidecarEvaluators": [{"name": "seats"}]}})
    limit = quota("a/q", {"requests.example.com/seats": "4"}, kind=AAQ_QUOTA)
    source = ("--from", dump(settings, gated_namespace("a"), limit, *PODS), "-o", "json")
    assert "can't reach" in ullage("quotas", *source).rows("quotas")["q"]["recount_doubts"][0]
    server, source = serve(seats), (*source, "--aaq-sockets", folder)
    row = ullage("quotas", *source).rows("quotas")["q"]
    assert (row["recount"], row["recount_doubts"]) == ({"requests.example.com/seats": 3}, [])
    (answer,) = ullage("why", "--manifest", dump(pod("a/new", labels={"seats": "2"}), name="new"), *source).json["pods"]
    assert (answer["admission"]["verdict"], answer["not_evaluated"]) == (
        "gated",
        ["whether a node has room: there are none"],
    )
    assert "schedulingGates" not in server.calls[-1][0]["spec"]
