"""Times the Reporter pane and its search for settings, on a day of the demo's generated history.

Linux only. Run as `python -m benchmarks.reporter`.
"""

import itertools
import statistics
import tempfile
import time

from benchmarks.console import p95, press
from tests.terminal import ULLAGE, Terminal
from ullage.demo.colocation import agent_log
from ullage.katalyst.qos_configs import QosConfigResolver
from ullage.katalyst.setup import AgentSetup
from ullage.model import clock
from ullage.model.snapshot import Snapshot
from ullage.reporter.agent_logs import read_log, split_log_stream
from ullage.reporter.history import HeadroomHistory
from ullage.reporter.history_sources import DAY
from ullage.reporter.score import score_nodes
from ullage.reporter.settings_sources import RECLAIM_ENABLED_LAYER
from ullage.reporter.tune import tune

NODES = 100
CHART = "[\u2801-\u28ff]"
"""Charts are drawn with Braille characters."""


def measure_keys(title, history=""):
    """Print how long the pane takes to answer keys. `history` is the path of an agent's log to load first."""
    with Terminal([ULLAGE, "--demo", f"--at={clock.now():%FT%TZ}"]) as terminal:
        terminal.wait_for("Tightest")
        terminal.type("8")
        terminal.wait_for(r"fleet +current +\d")
        if history:
            terminal.type(f"H{history}\r")
            terminal.wait_for("of 1 node")
        moves = [press(terminal, key, "▌") for key in "jk" * 20]
        changes = []
        for key in itertools.islice(itertools.cycle("lllhhh"), 60):
            terminal.read(0.1)
            changes.append(press(terminal, key, CHART))
    print(f"Key to redrawn chart, {title}, p95: {p95(changes)}; a move of the cursor: {p95(moves)}")


def measure_search():
    """Print how long the search for settings takes, compared with replaying the history for each setting."""
    now = clock.now()
    logs = {f"node-{number}": agent_log(f"node-{number}", now, DAY) for number in range(NODES)}
    history = HeadroomHistory("", {node: read_log(node, split_log_stream(log), now)[""] for node, log in logs.items()})
    setup = AgentSetup([RECLAIM_ENABLED_LAYER], QosConfigResolver(Snapshot(), now))
    times = []
    progress_times = []
    for _ in range(3):
        began = time.monotonic()
        tried = tune(history, setup, progress=lambda _: progress_times.append(time.monotonic())).tried
        times.append(time.monotonic() - began)
    began = time.monotonic()
    for resource in history.resources:
        score_nodes(history, resource, [setup])
    replay_of_each = tried * (time.monotonic() - began)
    seconds = statistics.median(times)
    speedup = replay_of_each / seconds
    print(f"{tried:,} settings × {NODES} nodes × a day: {seconds:.1f} s, {speedup:.0f} × as fast as a replay of each")
    between_calls = statistics.median(later - earlier for earlier, later in itertools.pairwise(progress_times))
    print(f"Between chances to cancel: {between_calls:.2f} s")


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile(suffix=".log") as file:
        file.writelines(agent_log("node", clock.now(), DAY))
        file.flush()
        measure_keys("one node", file.name)
    measure_keys("beside a fleet of nine")
    measure_search()
