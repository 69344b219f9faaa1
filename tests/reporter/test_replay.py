"""A replay gives what Katalyst's agent would report, from CSV files and from the agent's logs."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import NOW
from tests.reporter.agents import PERIOD, WINDOW, log_line, table
from ullage.errors import UllageError
from ullage.katalyst.flags import parse_arguments
from ullage.katalyst.settings import ArgumentLayer, resolve_settings
from ullage.reporter.agent_logs import read_log, split_log_stream
from ullage.reporter.history import SampleSeries
from ullage.reporter.replay import replay_series

VECTORS = Path(__file__).parents[3] / "shared/data/katalyst/window_vectors.json"
GI = 2**30
RAW = [20, 20, 21, 22, 21, 2, 2, 2, 2, 2]
REPORTED = [None, None, None, 20.75, 20.75, 16.75, 12.75, 8.75, 4.75, 4]
NO_SMOOTHING = f"{WINDOW}-time=30s", f"{WINDOW}-max-step=cpu=99,memory=1Ti"


@pytest.fixture
def replay(ullage, tmp_path):
    def replay(text, *changes, kind="--samples", encoding="utf-8"):
        (tmp_path / "n.csv").write_bytes(text.encode(encoding))
        return ullage(
            "reporter", "replay", kind, tmp_path / "n.csv", *(f"--set={change}" for change in changes), "-o", "json"
        )

    return replay


def column(answer, part="reported", name="cpu"):
    return [tick[name][part] for tick in answer.json["ticks"]]


def test_the_defaults_cap_each_step_and_then_apply_the_floor(replay):
    assert column(replay(table(cpu=RAW))) == REPORTED
    assert column(replay(table(cpu=RAW), "reserved-resource-for-report=cpu=5"))[-4:] == [7.75, 4, 4, 4]
    assert column(replay(table(cpu=RAW), "enable-reclaim=false")) == [0] * 10


def test_averages_are_rounded_exactly_like_the_agent(replay):
    answer = replay(table(cpu=[6.676] * 3, memory=[10, 10, 11]), f"{WINDOW}-time=90s")
    assert (column(answer, "aggregate")[-1], column(answer, "aggregate", "memory")[-1]) == (6.675, 11)
    assert column(replay(table(cpu=[64.6]), *NO_SMOOTHING), "raw") == [64.6]


@pytest.mark.parametrize(("missed", "ready"), [(4, [True] * 4), (5, [False, False, False, True])])
def test_the_window_survives_four_missed_ticks_but_not_five(replay, missed, ready):
    text = table(cpu=[9] * 4 + [None] * missed + [12] * 4)
    for variant in (text, "".join(line for line in text.splitlines(keepends=True) if not line.endswith(",\n"))):
        answer = replay(variant)
        assert [value is not None for value in column(answer, "aggregate")[-4:]] == ready
        assert column(answer)[4 : 4 + missed] == [9] * missed


def test_with_a_different_period_a_tick_takes_the_latest_sample(replay):
    assert column(replay(table(cpu=[1, 2, 3, 4, 5]), f"{PERIOD}=45s"), "raw") == [1, 2, 4]
    assert column(replay(table(cpu=[1, 2, 3]), f"{PERIOD}=20s"), "raw") == [1, 1, 2, 3]


def test_the_report_is_split_over_numa_nodes_and_one_that_is_too_small_becomes_zero(replay):
    memory = {"memory": [40 * GI], "memory_numa0": [30 * GI], "memory_numa1": [10 * GI]}
    answer = replay(
        table(cpu=[10.2], cpu_numa0=[9.1], cpu_numa1=[0.5], **memory),
        *NO_SMOOTHING,
        "reserved-resource-for-report=cpu=2",
    )
    (tick,) = answer.json["ticks"]
    assert [tick[name]["reported"] for name in ("cpu", "cpu_numa0", "cpu_numa1")] == [8.2, 8, 0]
    assert [tick[name]["allocatable"] for name in ("cpu", "memory", "memory_numa1")] == [8, 30 * GI, 0]


def test_usage_is_published_once_every_window_is_ready(replay):
    answer = replay(table(10, used_cpu=[1, 2, 3, 4, 5, 6, 7], used_memory=[None, 2, 9, 4, 5, 6, 7]))
    assert (column(answer, name="used_cpu")[-2:], column(answer, name="used_memory")[-1]) == ([None, 4.5], 9)


def test_settings_with_lint_errors_are_replayed_unless_the_agent_would_not_run(replay):
    assert column(replay(table(cpu=RAW), f"{WINDOW}-max-step=cpu=-1"))[-1] == 25.75
    for change in (f"{WINDOW}-time=1s", f"{PERIOD}=30", f"{PERIOD}=1ns"):
        assert (answer := replay(table(cpu=RAW), change)).status == 2 and not answer.out


def test_each_sample_is_scored_against_the_report_in_effect_when_it_was_taken(ullage, tmp_path):
    (file := tmp_path / "n.csv").write_text(table(cpu=[10, 10, 6, 6, 8]))
    (score,) = ullage("reporter", "replay", "--samples", file, f"--flags=--{NO_SMOOTHING[0]}", "-o", "json").json[
        "scores"
    ]
    figures = ["offered", "over_promised", "wasted", "over_promised_time", "follow_seconds", "changes"]
    assert [score[name] for name in figures] == [8, 1, 0.5, 0.25, 30, 1]


def reference_agent(samples, size, rank, min_step, max_step):
    """Yield the agent's capped value index each tick, computed in the simplest way and without numpy."""
    window, last = [], None
    for tick, sample in enumerate(samples):
        window = window if sample is None else [*window, (tick, sample)][-size:]
        if sample is not None and len(window) == size and tick - window[0][0] < 2 * size:
            values = sorted(value for _, value in window)
            if rank is None:
                target = int(sum(values) * 0.001 / size * 1000)
            else:
                target = values[min(size - 1, max(0, math.ceil(size * rank / 100) - 1))]
            if last is None or min_step <= abs(target - last) <= max_step:
                last = target
            elif abs(target - last) >= min_step:
                last += max_step if target > last else -max_step
        yield math.nan if last is None else last


@given(
    st.lists(st.none() | st.integers(0, 9000), min_size=2, max_size=40),
    st.integers(1, 5),
    st.none() | st.integers(-5, 120),
    st.integers(-100, 2000),
    st.integers(-500, 4000),
)
def test_a_replay_agrees_with_a_simple_implementation(samples, size, rank, min_step, max_step):
    values = {"time": f"{30 * size}s", "min-step": f"cpu={min_step}m", "max-step": f"cpu={max_step}m"}
    values |= {"aggregate-function": "percentile", "aggregate-arguments": rank}
    words = ["--enable-reclaim", *(f"--{WINDOW}-{name}={value}" for name, value in values.items())]
    series = SampleSeries(np.arange(len(samples)) * 30 * 10**9, np.array(samples, float))
    trace = replay_series("cpu", series, resolve_settings([ArgumentLayer("", list(parse_arguments(words)))]))
    np.testing.assert_array_equal(trace.capped, list(reference_agent(samples, size, rank, min_step, max_step)))


@pytest.mark.skipif(not VECTORS.exists(), reason="the agent's recorded windows are not beside the checkout")
def test_a_replay_agrees_with_values_recorded_from_the_real_agent(replay):
    for case in json.loads(VECTORS.read_text())["cases"]:
        name, unit = case["resource"], 1000 if case["resource"] == "cpu" else 1
        values = {"time": case["window_time"], "aggregate-function": case["aggregate_function"]}
        values |= {"aggregate-arguments": case["aggregate_arguments"]}
        values |= {f"{end}-step": f"{name}={case[f'{end}_step']}" for end in ("min", "max")}
        text = table(case["sync_period_seconds"], **{name: [v if v is None else v / unit for v in case["inputs"]]})
        answer = replay(text, f"{PERIOD}={case['sync_period']}", *(f"{WINDOW}-{k}={v}" for k, v in values.items()))
        replayed = zip(column(answer, "capped", name), case["inputs"], strict=True)
        assert [None if raw is None or v is None else round(v * unit) for v, raw in replayed] == case["outputs"]


@pytest.mark.parametrize(
    "text",
    [
        "Headroom\r\n\r\n Time ;CPU\r\n15.01.2026 12:00:00;20,5\r\n;\r\n15.01.2026 12:00:30;1,250\r\n",
        "cpu\ttime\n20500m\t1/15/2026 12:00:00 PM\n1.25\t1/15/2026 12:00:30 PM\n",
        "time,cpu\n1768478430,1.25E+00\n1768478400000,20.5\n",
        "time,cpu\n2026/01/15 12:00:00,20.5\n2026-01-15 13:00:30+01:00,1.25\n",
        'time,cpu\n"Jan 15, 2026 12:00:00",20.5\n15 Jan 2026 12:00:30,1.25\n',
    ],
)
def test_csv_files_are_read_as_spreadsheets_save_them(replay, text):
    ticks = replay(text, encoding="utf-8-sig").json["ticks"]
    assert [(tick["time"][5:], tick["cpu"]["raw"]) for tick in ticks] == [
        ("01-15T12:00:00Z", 20.5),
        ("01-15T12:00:30Z", 1.25),
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("01/02/2026 12:00,1", "line 2: '01/02/2026 12:00' may have the day or the month first"),
        ("2026-01-15 12:00,1\n2026-01-15 12:00,2", "line 3: line 2 has the same time"),
        ('2026-01-15 12:00,"1,250"', "line 2: cpu is '1,250'"),
        ("2026-01-15 12:00,1e99", "line 2: cpu is"),
        ("12:00,1", "line 2: time is"),
        ("0001-01-01T00:00:00Z,1", "line 2: the year 1"),
    ],
)
def test_an_invalid_csv_file_is_reported_with_its_line(replay, rows, expected):
    assert expected in replay(f"time,cpu\n{rows}\n").err


@pytest.mark.parametrize("stamped", [True, False])
def test_a_log_is_replayed_at_its_own_ticks_and_a_restart_empties_the_window(replay, stamped):
    raw = [*RAW, None, None, None, *[30] * 4]
    lines = [log_line(30.004 * index, value, 4, stamped=stamped) + "W0115 noise\n" for index, value in enumerate(raw)]
    answer = replay("".join(lines), kind="--log")
    assert column(answer) == [*REPORTED, *[4] * 6, 30]
    assert "may have had other settings" in answer.err


@given(
    st.lists(st.sampled_from([log_line(0, "1", "2"), log_line(9, "5Gi", "x"), "I1399 ", "\n", "9e99", "\xff"])),
    st.integers(1, 99),
)
def test_a_log_gives_the_same_samples_whatever_the_size_of_its_chunks(parts, size):
    def outcome(lines):
        try:
            return {pod: series["cpu"].values.tolist() for pod, series in read_log("log", lines, NOW).items()}
        except UllageError as error:
            return str(error)

    data = "".join(parts).encode()
    assert outcome(split_log_stream(data[index : index + size] for index in range(0, len(data), size))) == outcome(
        "".join(parts).split("\n")
    )


def test_the_rotated_logs_of_one_node_are_joined(ullage, tmp_path):
    for name, ticks in (("n.log", range(5, 10)), ("n.log.1", range(5))):
        (tmp_path / name).write_text("".join(log_line(30 * index, RAW[index], 4) for index in ticks))
    answer = ullage("reporter", "replay", "--log", tmp_path / "n.log", "--log", tmp_path / "n.log.1", "-o", "json")
    assert column(answer) == REPORTED
