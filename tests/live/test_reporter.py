"""Applying and undoing reporter settings, and reading Katalyst's logs and metrics, against a real API server."""

import io
import json
import shlex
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
from ullage.sources.cluster import Cluster
from ullage.sources.prometheus.settings import PrometheusSettings

ORIGINAL_ARGS = [
    "--token=hunter2",
    f"--{WINDOW}-time",
    "3m",
    "--enable-reclaim=true",
    f"--{WINDOW}-max-step=memory=9Gi",
    "--v=2",
]
CHANGES = f"--set={WINDOW}-time=1m", f"--set={WINDOW}-max-step=cpu=8", f"--set={WINDOW}-min-step=cpu=1"
CHANGED_ARGS = [
    ORIGINAL_ARGS[0],
    f"--{WINDOW}-time=1m",
    ORIGINAL_ARGS[3],
    f"--{WINDOW}-max-step=cpu=8,memory=9Gi",
    ORIGINAL_ARGS[5],
    f"--{WINDOW}-min-step=cpu=1",
]


@pytest.fixture
def daemon_set(plane):
    created = agent(*ORIGINAL_ARGS, version="v0.5.0", updateStrategy={"rollingUpdate": {"maxUnavailable": "20%"}})
    created["metadata"]["annotations"] = {"meta.helm.sh/release-name": "katalyst"}
    plane.create(*(node(f"n{index}") for index in range(6)), created)
    eventually(lambda: plane.get(created)["status"]["currentNumberScheduled"] == 6)
    return created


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
        options = ["--allow-writes"] if allowed else []
        return ullage(*options, "reporter", *words)

    return write


def agent_args(plane, daemon_set):
    return plane.get(daemon_set)["spec"]["template"]["spec"]["containers"][1]["args"]


def test_apply_changes_only_the_given_arguments_and_undo_restores_each_step(plane, daemon_set, write):
    before = plane.get(daemon_set)["spec"]
    applied = write("apply", *CHANGES)
    assert (applied.status, agent_args(plane, daemon_set)) == (0, CHANGED_ARGS)
    for expected in (f"- --{WINDOW}-time 3m\n+ --{WINDOW}-time=1m", "6 agents will restart, 2 at once", "Helm owns"):
        assert expected in applied.out
    assert "hunter2" not in applied.out + next(undo.undo_folder().iterdir()).read_text()
    assert write("apply", f"--set={PERIOD}=20s").status == 0
    assert (write("undo").status, agent_args(plane, daemon_set)) == (0, CHANGED_ARGS)
    assert (write("undo").status, plane.get(daemon_set)["spec"]) == (0, before)
    assert "nothing to undo" in write("undo").err


def test_each_refusal_leaves_the_daemon_set_unchanged(plane, daemon_set, write, install, grant):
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
        "already has": write("apply", f"--set={WINDOW}-time=180s"),
        "cannot patch": write("apply", *CHANGES, "--as=limited"),
    }
    assert [expected for expected, answer in refusals.items() if answer.status != 2 or expected not in answer.err] == []
    assert plane.get(daemon_set)["metadata"]["generation"] == 1 and not list(undo.undo_folder().glob("*"))


def test_a_concurrent_change_stops_a_write_but_a_new_status_does_not(plane, daemon_set, write):
    def grow():
        plane.create(node("new"))
        eventually(lambda: plane.get(daemon_set)["status"]["currentNumberScheduled"] == 7)

    conflicting = write("apply", *CHANGES, meanwhile=lambda: plane.patch(daemon_set, {"spec": {"minReadySeconds": 5}}))
    assert "nothing was written" in conflicting.err and agent_args(plane, daemon_set) == ORIGINAL_ARGS
    assert write("apply", *CHANGES, meanwhile=grow).status == 0
    assert "--allow-writes" in write("undo", allowed=False).err and write("undo", typed="").status == 2
    (first,) = undo.undo_folder().iterdir()
    write("apply", f"--set={WINDOW}-time=5m")
    assert "have changed since" in write("undo", first).err


def test_undo_finds_its_arguments_after_others_were_inserted_before_them(plane, daemon_set, write):
    write("apply", *CHANGES)
    spec = plane.get(daemon_set)["spec"]["template"]["spec"]
    spec["containers"][1]["args"][:0] = ["--v=4", "--node-name", "n"]
    plane.patch(daemon_set, {"spec": {"template": {"spec": spec}}})
    assert (write("undo").status, agent_args(plane, daemon_set)) == (0, ["--v=4", "--node-name", "n", *ORIGINAL_ARGS])


def test_nothing_is_written_unless_its_undo_is_saved(plane, daemon_set, write, tmp_path):
    (tmp_path / "state").write_text("not a folder")
    assert "can't be written" in write("apply", *CHANGES).err and agent_args(plane, daemon_set) == ORIGINAL_ARGS


def test_kubectl_takes_the_exported_patch(plane, daemon_set, ullage):
    patch = ullage("reporter", "export", "patch", *CHANGES).out
    subprocess.run(
        [programs.find("kubectl"), "-n", "a", "patch", "ds", "katalyst-agent", "--type=json", "-p", patch], check=True
    )
    assert agent_args(plane, daemon_set) == CHANGED_ARGS


async def test_the_pane_writes_and_undoes(plane, daemon_set, context):
    async with console(live_target(Access(prometheus=PrometheusSettings("none"), allow_writes=True))) as operator:
        await operator.type("8")
        await operator.sees("Window +3m")
        await operator.type("lA")
        await operator.sees("(?s)dry run passed.*2 at once")
        await operator.type(f"\n{context}\n")
        await operator.sees("Patched")
        assert f"--{WINDOW}-time=4m" in agent_args(plane, daemon_set)
        await operator.press("escape", "Z")
        await operator.sees("dry run passed")
        await operator.type(f"\n{context}\n")
        await operator.sees("Restored")
    assert agent_args(plane, daemon_set) == ORIGINAL_ARGS


def test_a_confirmed_write_is_made_even_if_the_next_key_leaves_the_page_at_once(plane, daemon_set, context):
    with Terminal([ULLAGE, "--allow-writes", "--prometheus=none"]) as terminal:
        terminal.wait_for("6 nodes")
        terminal.type("8")
        terminal.wait_for("Window +3m")
        terminal.type("lA")
        terminal.wait_for("dry run passed")
        terminal.type(f"\r{context}\r1")
        eventually(lambda: terminal.read(0) or f"--{WINDOW}-time=4m" in agent_args(plane, daemon_set))


def test_logs_come_from_a_bounded_sample_of_nodes(daemon_set, gateway, ullage):
    log = "".join(log_line(30 * index, 20, 20) for index in range(9)).encode()
    gateway.intercept = lambda request: request.route.endswith("/log") and request.reply(200, log)
    history = ullage("reporter", "replay", "--sample=2", "--since=2h", "-o", "json").json["history"]
    assert (history["nodes"], history["estimated"]) == (["n0", "n3"], False)
    queries = [query for route, query, _ in gateway.seen if route.endswith("/log")]
    assert queries == [{"container": "katalyst-agent", "sinceSeconds": "7200", "timestamps": "true"}] * 2


def test_without_logs_prometheus_gives_a_labelled_estimate(daemon_set, prometheus, ullage):
    for replica in "ab":
        labels = {"node": "n1", "instance": "127.0.0.7:9316", "replica": replica}
        for numa in "01":
            prometheus.series(
                "cpu_advisor_pool_size", lambda t: None if t % 30 else 6, name="reclaim", numa_id=numa, **labels
            )
        prometheus.gauge("cpu_advisor_pool_size", 40, name="share", numa_id="0", **labels)
        prometheus.gauge("headroom_report_result", 99_000, resourceName="cpu", **labels)
    answer = ullage("reporter", "replay", "--prometheus", prometheus.url, "-o", "json")
    assert {(tick["node"], tick["cpu"]["raw"]) for tick in answer.json["ticks"]} == {("n1", 12)}
    assert answer.json["history"]["estimated"] and "ESTIMATE from Prometheus" in answer.err


def test_colocation_shows_the_room_that_katalyst_offers(plane, daemon_set, install, prometheus, ullage):

    def offered(cpu):
        return {"resources": {"allocatable": {KATALYST_CPU: cpu, KATALYST_MEMORY: "8Gi"}}}

    install(CUSTOM_NODE_RESOURCE)
    usage = {"groupMetric": [{"QoSLevel": "shared_cores", "genericUsage": {"cpu": "1500m", "memory": "1Gi"}}]}
    zones = [{"type": "Socket", "children": [{"type": "Numa", "name": "1", **offered("3k")}]}]
    resources = {"requests": {KATALYST_CPU: "21k"}, "limits": {KATALYST_CPU: "21k"}}
    plane.create(pod("a/p", "n0", containers=[{"name": "c", "image": "x", "resources": resources}]))
    for name in ("n0", "n1"):
        plane.create(created := manifest("CustomNodeResource", name, apiVersion="node.katalyst.kubewharf.io/v1alpha1"))
        plane.patch(created, {"status": offered("4k") | {"topologyZone": zones, "nodeMetricStatus": usage}}, "/status")
    prometheus.container("a/p", 1, 1)
    for replica in "ab":
        labels = {"node": "n0", "replica": replica, "state": "succeeded", "plugin_name": "load", "pod_ns": "a"}
        prometheus.series("kill_pod", lambda seconds: 1 if seconds == 300 else None, pod_name="x", **labels)
    scraped, unscraped = (
        ullage("colocation", name, "--prometheus", prometheus.url, "-o", "json").json for name in ("n0", "n1")
    )
    cores = {row["name"]: row["cpu"] for row in scraped["room"]}
    assert [cores[name] for name in ("shared_cores", "offered", "NUMA 1", "requested", "evicts above")] == [
        1.5,
        4,
        3,
        21,
        20,
    ]
    assert (scraped["figures"][0]["value"], unscraped["figures"][0]["value"]) == (1, None)
    findings = json.dumps(ullage("triage", "--prometheus", prometheus.url, "-o", "json").json["findings"])
    assert all(
        text in findings for text in ("past the eviction threshold of 20", "Katalyst's minimum", "evicted 1 pod")
    )


def test_an_undo_file_of_the_first_release_restores_the_arguments(plane, daemon_set, write, tmp_path):
    stored = json.loads((Path(__file__).parents[1] / "released/files/undo.json").read_text())
    assert write("apply", *CHANGES).status == 0
    (tmp_path / "undo.json").write_text(json.dumps(stored | {"uid": plane.get(daemon_set)["metadata"]["uid"]}))
    assert write("undo", tmp_path / "undo.json").status == 0
    assert agent_args(plane, daemon_set) == ORIGINAL_ARGS


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture
def interrupt_write(monkeypatch):
    """Makes Ctrl+C arrive during the next real write, either before or after the server has it."""
    patch = Cluster.patch

    def interrupt(*, after):
        def interrupted(self, *arguments, dry_run):
            if dry_run or after:
                patch(self, *arguments, dry_run=dry_run)
            if not dry_run:
                monkeypatch.setattr(Cluster, "patch", patch)
                press_ctrl_c()

        monkeypatch.setattr(Cluster, "patch", interrupted)

    return interrupt


def test_ctrl_c_says_whether_the_cluster_changed_and_undo_still_works(plane, daemon_set, write, interrupt_write):
    def interrupted(*words, after):
        interrupt_write(after=after)
        answer = write(*words)
        assert answer.status == 130
        return answer.err

    assert "Nothing was written" in write("apply", *CHANGES, meanwhile=press_ctrl_c).err
    assert "Patched DaemonSet" in interrupted("apply", *CHANGES, after=True)
    assert write("apply", f"--set={WINDOW}-time=5m").status == 0
    assert "may have been restored" in interrupted("undo", after=False)
    assert "Restored DaemonSet" in interrupted("undo", after=True)
    assert "may have been patched" in interrupted("apply", f"--set={WINDOW}-time=7m", after=False)
    assert agent_args(plane, daemon_set) == CHANGED_ARGS
    assert "this undoes the one before it" in write("undo").out
    assert agent_args(plane, daemon_set) == ORIGINAL_ARGS
    assert "nothing to undo" in write("undo").err


def test_dynamic_settings_are_tried_on_a_few_nodes(plane, daemon_set, write, install, ullage):
    for kind in (ADMIN_QOS_CONFIGURATION, KATALYST_CUSTOM_CONFIG):
        install(kind)
    eventually(lambda: ullage("reporter", "show", "--node=n5").status == 0)
    trial = "apply", "--set=min-reclaimed-resource-for-report=cpu=1", "--node=n0", "--node=n1", "--for=30m"
    assert "exactly one KatalystCustomConfig" in write(*trial).err
    plane.create(target(), qos("all", minReclaimedResourceForReport={"cpu": "2", "memory": "1Gi"}, enableReclaim=True))
    assert "did you mean n0" in write(*trial, "--node=n0x").err
    assert "not a dynamic setting" in write(*trial, f"--set={PERIOD}=1m").err
    assert "nothing was written" in write(*trial, typed="no").err
    answer = write(*trial)
    assert answer.status == 0 and "overrides --min" not in answer.out
    _, created = plane.call("GET", ADMIN_QOS_CONFIGURATION.path())["items"]
    floor = {"cpu": "1", "memory": "1Gi"}
    assert created["spec"]["ephemeralSelector"] == {"nodeNames": ["n0", "n1"], "lastDuration": "30m"}
    assert created["spec"]["config"]["reclaimedResourceConfig"] == {
        "minReclaimedResourceForReport": floor,
        "enableReclaim": True,
    }
    assert ["ullage-trial" in ullage("reporter", "show", "--node", name).out for name in ("n1", "n2")] == [True, False]
    assert "already names n0" in write(*trial).err
    run_printed_command(answer.out)
    assert len(plane.call("GET", ADMIN_QOS_CONFIGURATION.path())["items"]) == 1
    assert plane.get(daemon_set)["metadata"]["generation"] == 1


def run_printed_command(text):
    words = shlex.split(text.rpartition(": kubectl ")[2])
    subprocess.run([programs.find("kubectl"), *words, *["--wait=false"] * ("delete" in words)], check=True)


def test_flags_are_tried_on_a_few_nodes_only_if_the_daemon_set_waits(plane, daemon_set, write):
    refused = write("apply", *CHANGES, "--node=n2")
    assert refused.status == 2 and agent_args(plane, daemon_set) == ORIGINAL_ARGS
    run_printed_command(refused.err)
    answer = write("apply", *CHANGES, "--node=n2")
    assert "None of the 6 agents will restart" in answer.out and agent_args(plane, daemon_set) == CHANGED_ARGS
    run_printed_command(answer.out)
    pods = plane.call("GET", "/api/v1/namespaces/a/pods")["items"]
    assert [pod["spec"]["nodeName"] for pod in pods if "deletionTimestamp" in pod["metadata"]] == ["n2"]
