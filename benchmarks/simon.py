"""Times `ullage simon` on Simon's trace: with each policy, from manifests, and at ten times the size.

With `--peer`, it also times Simon's own binary. Run as `python -m benchmarks.simon --nodes CSV --pods CSV`.
"""

import argparse
import compileall
import csv
import os
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from tests.terminal import ULLAGE
from ullage.simon.config import PUBLISHED, SimonSpec
from ullage.simon.config_files import save_config
from ullage.simon.policy import PUBLISHED_POLICIES
from ullage.simon.run import Experiment, run
from ullage.simon.trace import read_trace

PEER_SECONDS = 60


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def timed(*words):
    """Run `ullage simon` with the given arguments, and return its time and its peak memory."""
    began = time.perf_counter()
    child = subprocess.Popen([ULLAGE, "simon", *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 1024)


def tenfold(source, target):
    """Write a CSV file that has each row of `source` ten times, with distinct names, and return its path."""
    header, *rows = csv.reader(Path(source).read_text().splitlines())
    with target.open("w") as file:
        csv.writer(file).writerows([header, *([f"{row[0]}-{copy}", *row[1:]] for copy in range(10) for row in rows)])
    return target


def peer_rate(program, *words):
    """Return how many pods a second Simon places. The first pod is left out, because it waits for Simon to start."""
    with subprocess.Popen([program, *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as child:
        threading.Timer(PEER_SECONDS, child.kill).start()
        times = [time.perf_counter() for line in child.stderr if "attempt to create" in line][1:]
    return (len(times) - 1) / (times[-1] - times[0])


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--nodes", required=True)
    options.add_argument("--pods", required=True)
    options.add_argument("--peer", help="Simon's binary")
    options.add_argument("--runs", type=int, default=3)
    arguments = options.parse_args()
    for package in ("ullage", "tui", "widgets"):
        compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        scenario = read_trace(arguments.nodes, arguments.pods)
        fgd = PUBLISHED_POLICIES["fgd"]
        save_config(home / "yaml", SimonSpec(custom_config=PUBLISHED), fgd, scenario)
        apply = "apply", "-f", home / "yaml/simon-config.yaml", "-s", home / "yaml/scheduler-config.yaml"
        sweep = "sweep", "--seeds=42"
        trace = "--nodes", arguments.nodes, "--pods", arguments.pods
        large = "--nodes", tenfold(arguments.nodes, home / "n.csv"), "--pods", tenfold(arguments.pods, home / "p.csv")
        cases = {name: (*sweep, *trace, f"--policy={name}") for name in PUBLISHED_POLICIES}
        cases |= {"fgd, as manifests": apply, "fgd, ten times": (*sweep, *large, "--policy=fgd")}
        rounds = [{name: timed(*words) for name, words in cases.items()} for _ in range(arguments.runs)]
        seconds = {name: statistics.median(result[name].seconds for result in rounds) for name in cases}
        for name, result in seconds.items():
            print(f"{name}: {result:.2f} s, {result / seconds['fgd']:.2f} × fgd, {rounds[0][name].megabytes:.0f} MB")
        if arguments.peer:
            rate = peer_rate(arguments.peer, *apply)
            pods = run(Experiment(scenario, PUBLISHED, fgd)).simulation.phases[0].planned
            print(f"Simon: {rate:.1f} pods a second; ours is {pods / seconds['fgd'] / rate:.0f} times as fast")


if __name__ == "__main__":
    main()
