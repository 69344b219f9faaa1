"""What Ullage says, and what it keeps, while the control plane is unwell."""

import asyncio
import subprocess
import threading
from dataclasses import replace

from tests.live.conftest import QUICK
from tests.live.plane import eventually
from tests.manifests import node, pod
from tests.terminal import ULLAGE
from tests.tui.driving import LARGE, console
from tui.shell.live_target import live_target
from ullage.model.sync_status import SyncState
from ullage.recording.replay import Recording
from ullage.registry import all_inputs
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.kinds import NODE
from ullage.sources.prometheus.settings import PrometheusSettings

NO_METRICS = PrometheusSettings("none")
FORBIDDEN = {"kind": "Status", "code": 403, "reason": "Forbidden", "message": "nodes is forbidden"}


def live_console(intervals=QUICK, **access):
    return console(live_target(Access(prometheus=NO_METRICS, **access), intervals=intervals), LARGE)


async def test_with_etcd_frozen_the_header_says_stale_and_names_etcd(plane):
    plane.create(node("worker"))
    async with live_console() as operator:
        await operator.sees("api ● live")
        with plane.processes.frozen("etcd"):
            await operator.sees(r"api ▲ stale(?s:.*)1 node (?s:.*)etcd")
        plane.create(node("second"))
        await operator.sees(r"api ● live(?s:.*)2 nodes", 40)


def follow_nodes(cleanup, recheck):
    """Follow the cluster, and return a function that gives the nodes' sync status and their number."""
    cluster = Cluster(Access(prometheus=NO_METRICS), intervals=replace(QUICK, grace=10, recheck=recheck))
    cleanup.callback(cluster.stop)
    cluster.follow()
    snapshot = cluster.store.snapshot
    return lambda: (snapshot().sync_status(NODE).state, len(snapshot().nodes))


def test_a_short_403_as_from_a_restarting_server_is_stale_and_soon_over(plane, gateway, cleanup):
    plane.create(node("worker"))
    nodes = follow_nodes(cleanup, recheck=300)
    eventually(lambda: len(gateway.asked("/api/v1/nodes")) > 2)
    gateway.intercept = lambda request: request.reply(403, FORBIDDEN)
    eventually(lambda: nodes()[0] is not SyncState.CURRENT)
    assert nodes() == (SyncState.STALE, 1)
    gateway.intercept = lambda request: False
    eventually(lambda: nodes() == (SyncState.CURRENT, 1))


def test_a_403_that_lasts_is_forbidden(plane, gateway, cleanup):
    plane.create(node("worker"))
    nodes = follow_nodes(cleanup, recheck=1)
    eventually(lambda: len(gateway.asked("/api/v1/nodes")) > 2)
    gateway.intercept = lambda request: request.reply(403, FORBIDDEN)
    eventually(lambda: nodes() == (SyncState.FORBIDDEN, 0))


def test_a_command_says_that_it_waits_for_a_silent_server_and_then_answers(plane, gateway):
    plane.create(node("worker"))
    thawed = threading.Event()
    gateway.intercept = lambda request: not thawed.wait(25)
    command = [ULLAGE, "nodes", "--prometheus", "none"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        note = process.stderr.readline()
        thawed.set()
        out, _ = process.communicate()
    assert f"still waiting for the API server at {gateway.url}" in note
    assert (process.returncode, "worker" in out) == (0, True)


def is_loading(snapshot):
    return any(snapshot.sync_status(kind).state is SyncState.LOADING for kind in all_inputs())


async def test_reconnecting_keeps_the_figures_and_the_recording(plane, gateway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plane.create(node("worker"), pod("a/p", "worker"))
    async with live_console(replace(QUICK, watch=20, grace=5)) as operator:
        while is_loading(operator.app.presenter.context.snapshot):
            await asyncio.sleep(0.1)
        await operator.type("R")
        await operator.sees("until stopped", 3)
        await operator.type("until\n")
        await operator.sees("● rec [1-9]")
        gateway.intercept = lambda request: request.reply(503, {"message": "not now"})
        await operator.press("ctrl+r")
        await operator.sees(r"api ▲ stale(?s:.*)1 node  1 pod")
        gateway.intercept = lambda request: False
        plane.create(node("second"))
        await operator.sees(r"api ● live(?s:.*)2 nodes")
        assert "● rec" in operator.screen
        await operator.type("R")
        await operator.sees("(?i)recorded")
    (path,) = tmp_path.glob("*.jsonl.gz")
    recording = Recording(path)
    assert (recording.times[-1] - recording.times[0]).total_seconds() > 0


async def test_reconnecting_reads_new_credentials(plane, tmp_path):
    plane.create(node("worker"))
    config = tmp_path / "config"
    plane.write_kubeconfig(config, {"token": plane.tokens["limited"]})
    async with live_console(kubeconfig=str(config)) as operator:
        await operator.sees(r"\? nodes")
        plane.write_kubeconfig(config)
        await operator.press("ctrl+r")
        await operator.sees(r"api ● live(?s:.*)1 node ")
