"""Reading, linting and exporting the Katalyst agent's settings."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import NOW, manifest, node, snapshot_of
from tests.reporter.agents import CONFIG, PERIOD, WINDOW, agent, qos, target
from ullage.katalyst.flags import FLAGS, parse_arguments, version_from_image
from ullage.katalyst.settings import ArgumentLayer, resolve_settings
from ullage.katalyst.setup import node_settings_lookup
from ullage.model.duration import format_duration, parse_duration

ON = "--enable-reclaim=true"
FLOOR = "min-reclaimed-resource-for-report"


def settings(*words):
    return resolve_settings([ArgumentLayer("test", list(parse_arguments(words)))])


def test_repeated_flags_merge_as_they_do_in_the_agent():
    resolved = settings(
        *(f"--{PERIOD}=10s", f"--{PERIOD}", "1m30s", f"--{WINDOW}-max-step=cpu=2,junk"),
        *("--node-metric-reporter-aggregate-functions=cpu=percentile", "--token=secret"),
        *("--node-metric-reporter-aggregate-args=cpu=5", "--node-metric-reporter-aggregate-args=memory=9"),
        *("--advisor-reporters=a", "--advisor-reporters=b,c", "--", "--enable-reclaim"),
    )
    assert (resolved.headroom.period, resolved.headroom.max_step) == (
        90 * 10**9,
        {"cpu": 2000, "memory": 5 * 2**30 * 1000},
    )
    assert (resolved.node_metric.functions, resolved.node_metric.arguments) == (
        {"cpu": "percentile"},
        {"cpu": "5", "memory": "9"},
    )
    assert (resolved.reporters, resolved.reclaim.enabled, resolved.skipped) == (("a", "b", "c"), False, [])


@given(st.integers(-(2**62), 2**62))
def test_a_formatted_duration_parses_to_the_same_value(nanoseconds):
    assert parse_duration(format_duration(nanoseconds)) == nanoseconds


@given(st.sampled_from(list(FLAGS)), st.text('0123456789.=,+-"\n\x00 eEmsGicpux٣$(', max_size=14))
def test_any_value_is_parsed_or_skipped_with_a_reason(flag, text):
    resolved = settings(f"--{flag}={text}")
    assert bool(resolved.skipped) or FLAGS[flag].is_keyed or resolved.entries[flag, ""].text == text


@pytest.mark.parametrize(
    ("image", "version"),
    [("r:5000/a:v0.5.21", (0, 5, 21)), ("a:0.5.0-rc.1@sha256:0", (0, 5, 0)), ("a:latest", None), ("a@sha256:0", None)],
)
def test_the_version_is_read_from_the_image_tag(image, version):
    assert version_from_image(image) == version


@pytest.mark.parametrize(
    ("words", "severity", "expected"),
    [
        (f"--{WINDOW}-time=10s", "error", "crash-loops"),
        (f"--{PERIOD}=0", "error", "crash-loops"),
        (f"--{PERIOD}=30", "error", "needs a unit"),
        (f"--{WINDOW}-time=1d", "error", "h is the largest"),
        (f"--{WINDOW}-time", "error", "needs a value"),
        (f"--{WINDOW}=2m", "error", f"write --{WINDOW}-time="),
        (f"-{PERIOD}=2m", "error", f"write --{PERIOD}="),
        (f"{PERIOD}=10s", "error", "lacks its two dashes"),
        ("--enable-reclaimed=true", "error", "write --enable-reclaim="),
        (f"--{WINDOW}-max-step=cpu=8, memory=1Gi", "error", "ends in a comma"),
        ("--reserved-resource-for-report=cpu=-4", "error", "more room than it has"),
        ("--enable_reclaim=true", "error", "write --enable-reclaim="),
        ("--enable-reclaim false", "error", "it means true"),
        (f"--{WINDOW}-min-step=cpu=1core", "error", "not a quantity"),
        (f"--{WINDOW}-min-step=500m", "error", "has no ="),
        (f"--{WINDOW}-min-step=mem=1Gi", "error", "'mem' is not a resource"),
        (f"--{WINDOW}-max-step=cpu=0", "error", "stays at its first value"),
        (f"--{WINDOW}-max-step=memory=-1Gi", "error", "moves away"),
        (f"--{WINDOW}-aggregate-function=min", "error", "use percentile 0"),
        *((f"--{WINDOW}-aggregate-function=percentile '--{WINDOW}-aggregate-arguments={text}'", "error", "averages")
          for text in ("", "p95", "95%", " 95")),
        (f"--{WINDOW}-aggregate-function=percentile --{WINDOW}-aggregate-arguments=0.95", "error", "write 95"),
        ("--advisor-reporters=node_metric_reporter", "error", "lacks headroom_reporter"),
        ("--advisor-reporters=headroom_reporter,node_metrics", "error", "did you mean node_metric_reporter"),
        ("--node-metric-reporter-aggregate-args=cpu=95", "error", "for memory, the percentile ''"),
        ("--node-metric-reporter-aggregate-functions=cpu=average", "warning", "memory is averaged"),
        ("--node-metric-reporter-sync-period=5s", "warning", "node_metric_reporter is off"),
        (f"--{WINDOW}-aggregate-arguments=95", "warning", "takes no argument"),
        (f"--{WINDOW}-time=100s", "warning", "holds 3 samples"),
        (f"--{WINDOW}-time=1m --{WINDOW}-time=2m", "warning", "only the last one counts"),
        (f"--{PERIOD}=15s", "warning", "2 times as fast"),
        (f"--{WINDOW}-min-step=cpu=5", "warning", "below its min step"),
        (f"--{WINDOW}-min-step=memory=300m", "warning", "thousandths"),
        (f"--{FLOOR}=cpu=0", "warning", "evicts every reclaimed pod"),
        (f"--{FLOOR}=cpu=4000", "warning", "is in cores"),
        ("--enable-reclaim=false", "warning", "the agent reports 0"),
        (f"'--{PERIOD}=$(PERIOD)'", "unknown", "environment"),
    ],
)  # fmt: skip
def test_lint_reports_each_mistake_with_its_consequence_and_remedy(ullage, words, severity, expected):
    answer = ullage("reporter", "lint", "--flags", f"{ON} {words}", "-o", "json")
    (message,) = (problem for problem in answer.json["problems"] if expected in " ".join(problem.values()))
    assert (message["severity"], answer.status) == (severity, {"error": 1, "warning": 0, "unknown": 3}[severity])
    assert message["consequence"] and message["mend"]


def test_unrelated_flags_are_neither_kept_nor_reported_as_misspellings(ullage, dump):
    file = dump(agent(ON, "--enable-reclaim-numa-binding", "--reserved-resource-for-xyz=1", "--token=hunter2"))
    assert ullage("reporter", "lint", "--from", file, "-o", "json").json["problems"] == []
    assert "hunter2" not in ullage("--from", file, "reporter", "export", "patch", f"--set={PERIOD}=10s").out


def test_an_old_agent_lacks_newer_flags(ullage, dump):
    words = ON, "--min-ignored-reclaimed-resource-for-report=cpu=1"
    assert "agent v0.5.0 lacks" in ullage("reporter", "lint", "--from", dump(agent(*words, version="v0.5.0"))).out
    assert ullage("reporter", "lint", "--from", dump(agent(*words, version="v0.5.21"))).status == 0


def test_one_configuration_applies_to_each_node_and_none_are_merged(ullage, dump):
    def floor(cores, name, **spec):
        return qos(name, spec, minReclaimedResourceForReport={"cpu": cores})

    assigned = [{"configNamespace": "a", "configName": "all", "configType": {"resource": "adminqosconfigurations"}}]
    file = dump(
        *(agent(ON, f"--{FLOOR}=cpu=9,memory=1Gi"), target("pool"), node("plain")),
        *(node(name, labels={"pool": "x"}) for name in ("pooled", "named", "assigned")),
        qos("all", minReclaimedResourceForReport={"cpu": 1, "memory": "2Gi"}),
        floor(2, "pool", nodeLabelSelector="pool=x"),
        floor(3, "now", ephemeralSelector={"nodeNames": ["named"], "lastDuration": "1h"}),
        floor(7, "barred", nodeLabelSelector="pool=x", priority=5),
        manifest("CustomNodeConfig", "assigned", apiVersion=CONFIG, status={"katalystCustomConfigList": assigned}),
    )
    rows = ullage("reporter", "show", "--from", file, "-o", "json").json["settings"]
    assert {(row["value"], row["origin"].split()[-1], *row["nodes"]) for row in rows if row["flag"] == FLOOR} == {
        ("1", "a/all", "assigned", "plain"),
        ("2Gi", "a/all", "assigned", "plain"),
        ("2", "a/pool", "pooled"),
        ("3", "a/now", "named"),
        ("1Gi", "a/katalyst-agent", "named", "pooled"),
    }
    output = ullage("reporter", "lint", "--from", file).out
    assert "does not allow the label pool at priority 5" in output and f"a/pool overrides --{FLOOR}" in output


def test_helm_values_are_read_and_exported(ullage, tmp_path):
    custom = {f"{WINDOW}-max-step": "memory=8Gi", f"{WINDOW}-aggregate-arguments": 50, PERIOD: None}
    (values := tmp_path / "values.yaml").write_text(yaml.dump({"katalyst-agent": {"customArgs": custom}}))
    changes = f"--set={WINDOW}-max-step=cpu=8", f"--set={WINDOW}-aggregate-arguments=0", f"--set={WINDOW}-time=120s"
    exported = yaml.safe_load(ullage("reporter", "export", "values", "--values", values, *changes).out)
    assert exported["katalyst-agent"]["customArgs"] == {
        f"{WINDOW}-max-step": "cpu=8,memory=8Gi",
        f"{WINDOW}-aggregate-arguments": "0",
    }
    dynamic = json.loads(ullage("reporter", "export", "qos-patch", "--defaults", f"--set={FLOOR}=cpu=2").out)
    assert dynamic["spec"]["config"] == {"reclaimedResourceConfig": {"minReclaimedResourceForReport": {"cpu": "2"}}}


def test_flags_in_a_shell_script_are_not_evaluated(ullage, dump):
    daemon_set = agent(f"exec katalyst-agent --{PERIOD}=1s")
    daemon_set["spec"]["template"]["spec"]["containers"][1]["command"] = ["/bin/sh", "-c"]
    assert ullage("reporter", "show", "--from", dump(daemon_set)).status == 3


def test_flags_are_found_after_a_wrapper_command(ullage, dump):
    daemon_set = agent(ON)
    daemon_set["spec"]["template"]["spec"]["containers"][1]["command"] = [
        "tini",
        "--",
        "/katalyst-agent",
        f"--{PERIOD}=9m",
    ]
    assert "shorter than the period of 9m" in ullage("reporter", "lint", "--from", dump(daemon_set)).out


def test_configurations_are_linted_even_if_no_node_is_known(ullage, dump):
    pool = {"nodeLabelSelector": "pool=x"}
    invalid = qos("one", pool, reservedResourceForReport={"cpus": 1, "memory": "8GB"}, enableReclam=True)
    output = ullage("reporter", "lint", "--from", dump(agent(ON), target("pool"), invalid, qos("two", pool))).out
    assert all(
        text in output for text in ("'cpus' is not", "'8GB' is not", "mean enableReclaim", "a/one, a/two overlap")
    )


def test_flags_in_a_script_stay_unknown_after_a_change(ullage, dump):
    scripted = agent()
    scripted["spec"]["template"]["spec"]["containers"][1] |= {"command": ["sh", "-c"], "args": ["katalyst-agent"]}
    assert ullage("reporter", "lint", "--from", dump(scripted), "--set=enable-reclaim=true").status == 3
    scripted["metadata"]["name"] = "scripted"
    assert node_settings_lookup(snapshot_of(scripted, agent()), NOW)("n") is None


def test_an_export_matches_the_chart_and_uses_the_last_change(ullage, dump):
    plain = dump(agent(key="colocation/katalyst-agent"))
    assert ullage("reporter", "export", "values", "--from", plain, f"--set={PERIOD}=1m").out.startswith("customArgs")
    twice = "--set=enable-reclaim=false", "--set=enable-reclaim=true"
    assert '"enableReclaim": true' in ullage("reporter", "export", "qos-patch", "--defaults", *twice).out


@pytest.mark.parametrize("name", ["prod-katalyst-agent", "katalyst-agent", "colocation-katalyst-agent"])
def test_values_exported_from_a_daemon_set_suit_the_agent_s_chart_and_those_that_include_it(ullage, dump, name):
    exported = ullage("reporter", "export", "values", "--from", dump(agent(key=f"a/{name}")), f"--set={PERIOD}=1m")
    custom = {"customArgs": {PERIOD: "1m"}}
    assert yaml.safe_load(exported.out) == custom | {"katalyst-agent": custom}


OLD, NEW = ({"image": {"tag": tag}} for tag in ("v0.5.0", "v0.5.47"))


@pytest.mark.parametrize(
    ("values", "is_too_old"),
    [
        ({"global": OLD} | NEW, True),
        ({"global": NEW} | OLD, False),
        ({"global": OLD, "katalyst-agent": NEW}, True),
        ({"global": {"image": {}}, "katalyst-agent": OLD}, True),
        ({"global": OLD, "katalyst-agent": None, "katalyst-controller": {"customArgs": {"v": 2}}}, True),
    ],
)
def test_the_global_image_tag_wins_as_in_the_chart(ullage, tmp_path, values, is_too_old):
    (file := tmp_path / "values.yaml").write_text(yaml.dump(values))
    answer = ullage("reporter", "lint", "--values", file, "--set=min-ignored-reclaimed-resource-for-report=cpu=1")
    assert ("v0.5.0 lacks" in answer.out) == is_too_old
