"""Compares Ullage with recorded runs of Simon's own binary, and with the results that its authors published."""

import csv
import json
import re
import shutil

import pytest

from tests.simon.experiments import SHARED, needs_shared
from ullage.simon.go_random import GoRandom

pytestmark = needs_shared
GOLDEN = sorted(path.parent.name for path in SHARED.glob("golden/*/expected.json")) or ["absent"]


def test_the_random_generator_matches_go():
    for vector in json.loads((SHARED / "go-rand.json").read_text())["vectors"]:
        first, second, third, fourth = (GoRandom(vector["seed"]) for _ in range(4))
        fourth.shuffle(shuffled := list(range(10)))
        assert [first.draw() for _ in vector["draws"]] == vector["draws"]
        assert [second.below(8152) for _ in vector["intn_8152"]] == vector["intn_8152"]
        assert (third.permutation(10), shuffled) == (vector["perm_10"], vector["shuffle_0_to_9"])


@pytest.mark.parametrize("case", GOLDEN)
def test_a_run_matches_what_simon_did(case, ullage, tmp_path, monkeypatch):
    for part in (case, "cluster"):
        (tmp_path / part).mkdir()
        for file in (SHARED / "golden" / part).iterdir():
            shutil.copyfile(file, tmp_path / part / file.name)
    monkeypatch.chdir(tmp_path / case)
    expected = json.loads((tmp_path / case / "expected.json").read_text())
    result = ullage("simon", "apply", "-f", "simon-config.yaml", "-s", "scheduler-config.yaml", "--log", "-o", "json")
    pods, first = result.json["pods"], len(expected["pods"])
    assert [[pod["name"], pod["node"], pod["gpus"]] for pod in pods[:first]] == [row[:3] for row in expected["pods"]]
    assert [[pod["name"], pod["node"]] for pod in pods[first:]] == [row[:2] for row in expected.get("later_pods", [])]
    wanted = [row[-1] for row in expected["pods"] + expected.get("later_pods", [])]
    assert [pod["fragmentation"] for pod in pods] == pytest.approx(wanted, abs=0.011)
    allocation, classes = expected["allocation"], expected["fragmentation"]["classes"]
    line = (
        "Used nodes: {used_nodes}; Used GPUs: {used_gpus}; Used GPU Milli: {used_gpu_milli}; Total GPUs: {total_gpus}"
    )
    assert f"{line}; Arrived GPU Milli: {{arrived_gpu_milli}}".format(**allocation) in result.err
    printed = re.findall(r'msg="(\w+) *: +([\d.]+) x 10\^3 \( ?([\d.]+)%\)', result.err)[: len(classes)]
    assert {name: pytest.approx([float(size), float(share)], abs=0.011) for name, size, share in printed} == classes
    with (tmp_path / case / "out/InitSchedule/node-snapshot.csv").open() as file:
        left = [[row["name"][5:], int(row["cpu_milli_left"])] for row in csv.DictReader(file)]
    assert left == [row[:2] for row in expected["nodes"]]


def test_the_whole_trace_matches_the_published_curves(ullage):
    trace = (
        "--nodes",
        SHARED / "trace/openb_node_list_gpu_node.csv",
        "--pods",
        SHARED / "trace/openb_pod_list_default.csv",
    )
    (run,) = ullage("simon", "sweep", *trace, "--policy=fgd", "--seeds=42", "-o", "json").json["runs"]
    for curve, table in (("allocation", "allo"), ("fragmentation", "frag"), ("fragmentation_ratio", "frag_ratio")):
        with (SHARED / f"expected/analysis_{table}_discrete.csv").open() as file:
            (row,) = (
                r
                for r in csv.DictReader(file)
                if [*r.values()][:4:] == ["openb_pod_list_default", "06-FGD", "1.3", "42"]
            )
        assert run[curve] == pytest.approx([float(row[str(load)]) for load in range(131)], abs=0.011)


@pytest.mark.parametrize(
    ("example", "options", "status", "last"),
    [
        (
            "example-fgd",
            ["-f", "example/test-cluster-config.yaml", "-s", "example/test-scheduler-config.yaml"],
            0,
            "Success!",
        ),
        ("example-open-simulator", ["-f", "example/simon-gpushare-config.yaml"], 0, "Success!"),
        ("example-open-simulator", ["-f", "example/simon-config.yaml"], 2, "kubeConfig: kubeconfig is neither in"),
    ],
)
def test_simons_own_examples_run(ullage, tmp_path, monkeypatch, example, options, status, last):
    (tmp_path / "example").symlink_to(SHARED / example)
    monkeypatch.chdir(tmp_path)
    result = ullage("simon", "apply", *options)
    assert (result.status, last in (result.out or result.err).splitlines()[-1]) == (status, True)
