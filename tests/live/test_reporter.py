import io
import json
import subprocess
from pathlib import Path

import pytest

from tests.live import programs
from tests.live.plane import eventually
from tests.manifests import manifest, node, pod
from tests.reporter.agents import PERIOD, WINDOW, agent, log_line, qos, target
from tests.terminal import ULLAGE, Terminal
from tests.tui.driving import console
from tui.shell.live_target import live_target
from ullage.katalyst.kinds import ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_RESOURCE, KATALYST_CUSTOM_CONFIG
from ullage.model.resources import KATALYST_CPU, KATALYST_MEMORY
from ullage.reporter import undo
from ullage.sources.access import Access
from ullage.sources.prometheus.settings import PrometheusSettings

WORDS = [
    "--token=hunter2",
    f"--{WINDOW}-time",
    "3m",
    "--enable-reclaim=true",
    f"--{WINDOW}-max-step=memory=9Gi",
    "--v=2",
]
CHANGES = f"--set={WINDOW}-time=1m", f"--set={WINDOW}-max-step=cpu=8", f"--set={WINDOW}-min-step=cpu=1"
CHANGED = [
    WORDS[0],
    f"--{WINDOW}-time=1m",
    WORDS[3],
    f"--{WINDOW}-max-step=cpu=8,memory=9Gi",
    WORDS[5],
    f"--{WINDOW}-min-step=cpu=1",
]


@pytest.fixture
def daemon_set(plane):
    made = agent(*WORDS, version="v0.5.0", updateStrategy={"rollingUpdate": {"maxUnavailable": "20%"}})
    made["metadata"]["annotations"] = {"meta.helm.sh/release-name": "katalyst"}
    plane.create(*(node(f"n{at}") for at in range(6)), made)
    eventually(lambda: plane.get(made)["status"]["currentNumberScheduled"] == 6)
    return made


@pytest.fixture
def context(plane):
    return Access().resolve().name


@pytest.fixture
def write(ullage, context, monkeypatch):
    def write(*words, typed=context, meanwhile=lambda: None, allowed=True):
        class Keyboard(io.StringIO):
            def readline(self):
                meanwhile()
                return f"{typed}\n"

        monkeypatch.setattr("sys.stdin", Keyboard())
        return ullage(*["--allow-writes"] * allowed, "reporter", *words)

    return write


def words_of(plane, daemon_set):
    return plane.get(daemon_set)["spec"]["template"]["spec"]["containers"][1]["args"]


def test_apply_changes_those_arguments_alone_and_undo_restores_each_step(plane, daemon_set, write):
    before = plane.get(daemon_set)["spec"]
    applied = write("apply", *CHANGES)
    assert (applied.status, words_of(plane, daemon_set)) == (0, CHANGED)
    for told in (f"- --{WINDOW}-time 3m\n+ --{WINDOW}-time=1m", "6 agents will restart, 2 at once", "Helm owns"):
        assert told in applied.out
    assert "hunter2" not in applied.out + next(undo.undo_folder().iterdir()).read_text()
    assert write("apply", f"--set={PERIOD}=20s").status == 0
    assert (write("undo").status, words_of(plane, daemon_set)) == (0, CHANGED)
    assert (write("undo").status, plane.get(daemon_set)["spec"]) == (0, before)
    assert "nothing to undo" in write("undo").err


def test_each_guard_leaves_the_object_as_it_was(plane, daemon_set, write, install, grant):
    for kind in (ADMIN_QOS_CONFIGURATION, KATALYST_CUSTOM_CONFIG):
        install(kind)
    plane.create(target(), qos("all", minReclaimedResourceForReport={"cpu": "2"}))
    grant("daemonsets", "pods", "nodes", verbs=("list", "get"))
    refusals = {
        "--allow-writes": write("apply", *CHANGES, allowed=False),
        "not the context's name": write("apply", *CHANGES, typed="yes"),
        "crash-loops": write("apply", f"--set={WINDOW}-time=1s"),
        "silently averages": write("apply", f"--set={WINDOW}-aggregate-function=min"),
        "a/all overrides": write("apply", "--set=min-reclaimed-resource-for-report=cpu=1"),
        "v0.5.0 lacks --min": write("apply", "--set=min-ignored-reclaimed-resource-for-report=cpu=1"),
        "v0.5.0 lacks strategy": write("apply", "--set=advisor-reporters=headroom_reporter,strategy_reporter"),
        "only exported": write("apply", "--set=reserved-resource-for-report=cpu=1"),
        "already": write("apply", f"--set={WINDOW}-time=180s"),
        "cannot patch": write("apply", *CHANGES, "--as=limited"),
    }
    assert [told for told, answer in refusals.items() if answer.status != 2 or told not in answer.err] == []
    assert plane.get(daemon_set)["metadata"]["generation"] == 1 and not list(undo.undo_folder().glob("*"))


def test_a_change_made_meanwhile_stops_a_write_but_a_new_status_does_not(plane, daemon_set, write):
    def grow():
        plane.create(node("new"))
        eventually(lambda: plane.get(daemon_set)["status"]["currentNumberScheduled"] == 7)

    moved = write("apply", *CHANGES, meanwhile=lambda: plane.patch(daemon_set, {"spec": {"minReadySeconds": 5}}))
    assert "nothing was written" in moved.err and words_of(plane, daemon_set) == WORDS
    assert write("apply", *CHANGES, meanwhile=grow).status == 0
    assert "--allow-writes" in write("undo", allowed=False).err and write("undo", typed="").status == 2
    (first,) = undo.undo_folder().iterdir()
    write("apply", f"--set={WINDOW}-time=5m")
    assert "no longer as" in write("undo", first).err


def test_undo_follows_its_arguments_when_others_have_moved_them(plane, daemon_set, write):
    write("apply", *CHANGES)
    spec = plane.get(daemon_set)["spec"]["template"]["spec"]
    spec["containers"][1]["args"][:0] = ["--v=4", "--node-name", "n"]
    plane.patch(daemon_set, {"spec": {"template": {"spec": spec}}})
    assert (write("undo").status, words_of(plane, daemon_set)) == (0, ["--v=4", "--node-name", "n", *WORDS])


def test_nothing_is_written_unless_its_undo_is_saved(plane, daemon_set, write, tmp_path):
    (tmp_path / "state").write_text("not a folder")
    assert "can't be written" in write("apply", *CHANGES).err and words_of(plane, daemon_set) == WORDS


def test_kubectl_takes_the_exported_patch(plane, daemon_set, ullage):
    patch = ullage("reporter", "export", "patch", *CHANGES).out
    subprocess.run(
        [programs.find("kubectl"), "-n", "a", "patch", "ds", "katalyst-agent", "--type=json", "-p", patch], check=True
    )
    assert words_of(plane, daemon_set) == CHANGED


async def test_the_pane_writes_and_undoes(plane, daemon_set, context):
    async with console(live_target(Access(prometheus=PrometheusSettings("none"), allow_writes=True))) as operator:
        await operator.type("8")
        await operator.sees("Window +3m")
        await operator.type("lA")
        await operator.sees("(?s)dry run passed.*2 at once")
        await operator.type(f"\n{context}\n")
        await operator.sees("Patched")
        assert f"--{WINDOW}-time=4m" in words_of(plane, daemon_set)
        await operator.press("escape", "Z")
        await operator.sees("dry run passed")
        await operator.type(f"\n{context}\n")
        await operator.sees("Restored")
    assert words_of(plane, daemon_set) == WORDS


def test_a_confirmed_write_is_made_even_if_the_next_key_leaves_the_page_at_once(plane, daemon_set, context):
    with Terminal([ULLAGE, "--allow-writes", "--prometheus=none"]) as terminal:
        terminal.wait_for("6 nodes")
        terminal.type("8")
        terminal.wait_for("Window +3m")
        terminal.type("lA")
        terminal.wait_for("dry run passed")
        terminal.type(f"\r{context}\r1")
        eventually(lambda: terminal.read(0) or f"--{WINDOW}-time=4m" in words_of(plane, daemon_set))


def test_logs_come_from_a_bounded_sample_of_nodes(daemon_set, gateway, ullage):
    log = "".join(log_line(30 * at, 20, 20) for at in range(9)).encode()
    gateway.intercept = lambda request: request.route.endswith("/log") and request.reply(200, log)
    history = ullage("reporter", "replay", "--sample=2", "--since=2h", "-o", "json").json["history"]
    assert (history["nodes"], history["estimated"]) == (["n0", "n3"], False)
    asked = [query for route, query, _ in gateway.seen if route.endswith("/log")]
    assert asked == [{"container": "katalyst-agent", "sinceSeconds": "7200", "timestamps": "true"}] * 2


def test_without_logs_prometheus_gives_a_labelled_estimate(daemon_set, prometheus, ullage):
    for replica in "ab":
        own = {"node": "n1", "instance": "127.0.0.7:9316", "replica": replica}
        for numa in "01":
            prometheus.series(
                "cpu_advisor_pool_size", lambda t: None if t % 30 else 6, name="reclaim", numa_id=numa, **own
            )
        prometheus.gauge("cpu_advisor_pool_size", 40, name="share", numa_id="0", **own)
        prometheus.gauge("headroom_report_result", 99_000, resourceName="cpu", **own)
    answer = ullage("reporter", "replay", "--prometheus", prometheus.url, "-o", "json")
    assert {(tick["node"], tick["cpu"]["raw"]) for tick in answer.json["ticks"]} == {("n1", 12)}
    assert answer.json["history"]["estimated"] and "ESTIMATE from Prometheus" in answer.err


def test_katalyst_s_room_on_a_node(plane, daemon_set, install, prometheus, ullage):

    def offered(cpu):
        return {"resources": {"allocatable": {KATALYST_CPU: cpu, KATALYST_MEMORY: "8Gi"}}}

    install(CUSTOM_NODE_RESOURCE)
    usage = {"groupMetric": [{"QoSLevel": "shared_cores", "genericUsage": {"cpu": "1500m", "memory": "1Gi"}}]}
    zones = [{"type": "Socket", "children": [{"type": "Numa", "name": "1", **offered("3k")}]}]
    asked = {"requests": {KATALYST_CPU: "21k"}, "limits": {KATALYST_CPU: "21k"}}
    plane.create(pod("a/p", "n0", containers=[{"name": "c", "image": "x", "resources": asked}]))
    for name in ("n0", "n1"):
        plane.create(made := manifest("CustomNodeResource", name, apiVersion="node.katalyst.kubewharf.io/v1alpha1"))
        plane.patch(made, {"status": offered("4k") | {"topologyZone": zones, "nodeMetricStatus": usage}}, "/status")
    prometheus.container("a/p", 1, 1)
    for replica in "ab":
        own = {"node": "n0", "replica": replica, "state": "succeeded", "plugin_name": "load", "pod_ns": "a"}
        prometheus.series("kill_pod", lambda seconds: 1 if seconds == 300 else None, pod_name="x", **own)
    found, unscraped = (
        ullage("colocation", name, "--prometheus", prometheus.url, "-o", "json").json for name in ("n0", "n1")
    )
    cores = {row["name"]: row["cpu"] for row in found["room"]}
    assert [cores[name] for name in ("shared_cores", "offered", "NUMA 1", "requested", "evicts above")] == [
        1.5,
        4,
        3,
        21,
        20,
    ]
    assert (found["figures"][0]["value"], unscraped["figures"][0]["value"]) == (1, None)
    told = json.dumps(ullage("triage", "--prometheus", prometheus.url, "-o", "json").json["findings"])
    assert all(text in told for text in ("past the eviction threshold of 20", "only Katalyst's floor", "evicted 1 pod"))


def test_an_undo_file_of_the_first_release_restores_the_arguments(plane, daemon_set, write, tmp_path):
    stored = json.loads((Path(__file__).parents[1] / "released/files/undo.json").read_text())
    assert write("apply", *CHANGES).status == 0
    (tmp_path / "undo.json").write_text(json.dumps(stored | {"uid": plane.get(daemon_set)["metadata"]["uid"]}))
    assert write("undo", tmp_path / "undo.json").status == 0
    assert words_of(plane, daemon_set) == WORDS
