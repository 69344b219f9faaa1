"""Ullage without the parts of Python that only Unix has. It imitates Windows, and proves no more."""

import ast
import os
import subprocess
import sys
from pathlib import Path

from tests.terminal import Terminal

ROOT = Path(__file__).parents[3]
UNIX_ONLY_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty", "textual.drivers"}
WITHOUT_UNIX = """
import os, select, signal, sys
del signal.SIGHUP, signal.SIGPIPE, select.poll, os.killpg, os.fchmod, os.ttyname
from tui.cli import main
main()
"""


def test_the_console_runs_without_signals_and_calls_that_windows_lacks(tmp_path):
    with Terminal([sys.executable, "-c", WITHOUT_UNIX, "--demo", "--log-file", tmp_path / "log"]) as terminal:
        terminal.wait_for("62 nodes")
        terminal.type("q")
        assert terminal.exit_status() == 0


def test_a_closed_pipe_is_quiet_and_no_success_without_sigpipe():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", WITHOUT_UNIX, "completion", "bash"]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (141, "")


def test_no_module_imports_a_unix_only_module_as_it_loads():
    found = []
    for path in (path for package in ("ullage", "tui", "widgets") for path in (ROOT / package).rglob("*.py")):
        for statement in ast.parse(path.read_text()).body:
            if isinstance(statement, ast.Import):
                found += [(path, alias.name) for alias in statement.names if alias.name in UNIX_ONLY_MODULES]
            elif isinstance(statement, ast.ImportFrom) and statement.module in UNIX_ONLY_MODULES:
                found.append((path, statement.module))
    assert not found
