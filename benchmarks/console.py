"""Times the console on a large cluster, beside its floors: an empty Textual app and kubectl's bare download.

Linux only. Run as `python -m benchmarks.console`.
"""

import itertools
import os
import random
import re
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import cluster
from benchmarks.harness import COMPLETE, appearance, connect, parser, running_cluster
from tests.live import programs
from tests.terminal import ULLAGE, Terminal

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("empty app")
Empty().run()
"""
NODES_PANE = r"▌\W*node-00000"


def download(kubeconfig):
    began = time.monotonic()
    command = [programs.find("kubectl"), f"--kubeconfig={kubeconfig}", "get", "--raw", "/api/v1/pods?resourceVersion=0"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def medians(pairs):
    return map(statistics.median, zip(*pairs, strict=True))


def megabytes(terminal, measure):
    return int(re.search(rf"{measure}:\s+(\d+)", Path(f"/proc/{terminal.process.pid}/status").read_text())[1]) / 1024


def soak(terminal, minutes):
    """Resident memory after each minute, with a change of pane in between."""
    for _, pane in zip(range(minutes), itertools.cycle("12543")):
        terminal.type(pane)
        terminal.read(60)
        yield f"{megabytes(terminal, 'VmRSS'):.0f}"


def idle(terminal, seconds):
    """The share of a core, peak megabytes, and bytes a second sent to the terminal."""

    def ticks():
        return sum(map(int, Path(f"/proc/{terminal.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    terminal.read(15)  # For the kinds that load after the first picture.
    terminal.output, before = b"", ticks()
    terminal.read(seconds)
    peak = megabytes(terminal, "VmHWM")
    return (ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds, peak, len(terminal.output) / seconds


def press(terminal, key, pattern):
    terminal.read(random.uniform(0.05, 0.15))
    began = time.monotonic()
    terminal.type(key)
    return terminal.wait_for(pattern) - began


def keys_of_a_visit():
    """Mostly moving, as people do; then to the Overview and back. Each key with what it puts on screen."""
    yield from (("j", rf"▌\W*node-{row:05}") for row in range(1, 5))
    yield from (("k", rf"▌\W*node-{row:05}") for row in range(3, -1, -1))
    yield from (("1", "Tightest nodes"), ("2", NODES_PANE))


def keys_while_loading(command):
    with Terminal(command) as terminal:
        terminal.wait_for("Overview")
        terminal.type("2")
        terminal.wait_for(NODES_PANE, 600)
        delays = []
        for key, pattern in itertools.cycle(keys_of_a_visit()):
            terminal.read(0.05)
            loaded = re.search(COMPLETE, terminal.text)
            delays.append(press(terminal, key, pattern))
            if loaded or re.search(COMPLETE, terminal.text):
                break
        return delays


def cordon_delays(terminal, call):
    delays = []
    for cordoned in [True, False] * 5:
        terminal.type("")
        began = time.monotonic()
        call("PATCH", "/api/v1/nodes/node-00007", {"spec": {"unschedulable": cordoned}})
        delays.append(terminal.wait_for("⊘ +node-00007" if cordoned else "│ +node-00007") - began)
        terminal.read(0.37)
    return delays


def p95(delays):
    return f"{statistics.quantiles(delays, n=20)[-1] * 1000:.0f} ms (median {statistics.median(delays) * 1000:.0f})"


def measure(kubeconfig, runs, rate, minutes):
    command, call = [ULLAGE, "--kubeconfig", kubeconfig], connect(kubeconfig)
    empty, first = medians(
        (appearance([sys.executable, "-c", EMPTY_APP], "empty app"), appearance(command, "q quit"))
        for _ in range(3 * runs)
    )
    bare, complete = medians((download(kubeconfig), appearance(command, COMPLETE)) for _ in range(runs))
    yield "First frame", f"{first:.2f} s = {first / empty:.2f} × an empty Textual app ({empty:.2f} s)"
    yield "Complete Overview", f"{complete:.2f} s = {complete / bare:.2f} × the bare download ({bare:.2f} s)"
    yield "Key to screen while loading, p95", p95([d for _ in range(runs) for d in keys_while_loading(command)])
    with Terminal(command) as terminal, ThreadPoolExecutor() as pool:
        terminal.wait_for(COMPLETE, 600)
        share, peak, sent = idle(terminal, 30)
        yield "Idle", f"{share:.1%} of a core, {sent:.0f} B/s to the terminal"
        press(terminal, "2", NODES_PANE)
        yield "Key to screen, p95", p95([press(terminal, *key) for _ in range(20) for key in keys_of_a_visit()])
        stop = threading.Event()
        churning = pool.submit(cluster.churn, connect(kubeconfig), [f"node-{n:05}" for n in range(200)], rate, stop)
        try:
            terminal.read(2)
            delays = [press(terminal, *key) for _ in range(20) for key in keys_of_a_visit()]
            changes = cordon_delays(terminal, call)
            resident, peak = list(soak(terminal, minutes)), megabytes(terminal, "VmHWM")
        finally:
            stop.set()
        yield f"Key to screen at {churning.result():.0f} writes/s, p95", p95(delays)
        yield "A change to the screen, worst of 10", f"{max(changes):.2f} s"
        yield "Peak memory", f"{peak:.0f} MB"
        if resident:
            yield "Memory under churn, by the minute, MB", " ".join(resident)


def measure_k9s(kubeconfig, home):
    programs.install(("k9s",), programs.HOME / "peers")
    (home / "config.yaml").write_text("k9s: {skipLatestRevCheck: true}")
    command = [programs.HOME / "peers/bin/k9s", "--kubeconfig", kubeconfig, "--readonly", "--command", "nodes"]
    with Terminal(command, env={"K9S_CONFIG_DIR": str(home), "K9S_LOGS_DIR": str(home)}) as terminal:
        # It sends only the cells that change. Toggling its header moves every row, so all are sent again.
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline and not re.search(r"node-00001\s+Ready\s.*?\s[1-9]\d\s", terminal.text):
            terminal.type("\x05")
            terminal.read(2)
        seconds = time.monotonic() - terminal.started
        share, peak, _ = idle(terminal, 30)
    yield "k9s", f"pods per node after {seconds:.0f} s, {peak:.0f} MB, {share:.0%} of a core when idle"


def main():
    options = parser(__doc__)
    options.add_argument("--rate", type=int, default=200, help="writes a second during churn")
    options.add_argument("--soak", type=int, default=0, help="minutes more of churn, watching memory")
    options.add_argument("--k9s", action="store_true", help="time k9s too, which takes minutes")
    arguments = options.parse_args()
    with running_cluster(arguments) as (kubeconfig, home):
        peer = measure_k9s(kubeconfig, home) if arguments.k9s else ()
        for name, figure in itertools.chain(measure(kubeconfig, arguments.runs, arguments.rate, arguments.soak), peer):
            print(f"{name:42}{figure}", flush=True)


if __name__ == "__main__":
    main()
