"""`--log-file`, and what happens when a command meets a bug."""

import logging
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manifests import node
from ullage.errors import UllageError

SECRET = "hunter" + "2"
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "ullage.log"


@pytest.fixture
def nodes(ullage, dump):
    """Runs `ullage nodes` on a small file."""
    return lambda *words: ullage("nodes", "--from", dump(node("n")), *words)


@pytest.fixture
def bug_in_nodes(monkeypatch):
    def buggy_node_rooms(snapshot):
        logging.getLogger("urllib3.connectionpool").error("Authorization: %s", SECRET)
        raise KeyError(SECRET) from ValueError(SECRET)

    monkeypatch.setattr("tui.nodes.command.node_rooms", buggy_node_rooms)


def test_a_bug_exits_2_with_one_line_that_says_how_to_get_the_traceback(nodes, bug_in_nodes):
    outcome = nodes()
    assert (outcome.status, outcome.out) == (2, "")
    (line,) = outcome.err.splitlines()
    assert "KeyError at test_log_file.py" in line
    assert "--log-file" in line
    assert SECRET not in line


def test_the_log_has_the_traceback_of_a_bug_but_no_credential(nodes, bug_in_nodes, log):
    outcome = nodes("--log-file", log, "--prometheus-header", f"Authorization: {SECRET}")
    assert outcome.status == 2
    assert str(log) in outcome.err
    assert "Traceback" in log.read_text()
    assert "in buggy_node_rooms" in log.read_text()
    assert SECRET not in log.read_text()
    assert "Authorization" not in log.read_text()


def test_a_command_that_fails_to_import_is_logged(nodes, log, monkeypatch):
    monkeypatch.setitem(sys.modules, "tui.nodes.command", None)
    assert nodes(f"--log-file={log}").status == 2
    assert "ImportError" in log.read_text()


def test_a_mistyped_command_line_is_not_quoted_in_the_log(nodes, log):
    assert nodes("--log-file", log, f"--token={SECRET}").status == 2
    assert "not valid" in log.read_text()
    assert SECRET not in log.read_text()


def test_an_ordinary_error_is_logged_without_control_characters(ullage, log):
    assert ullage("--log-file", log, "colocation", "--demo", "no\x1b[2Jnode").status == 2
    assert "no\\x1b[2Jnode" in log.read_text()


def test_an_error_that_the_command_survives_is_logged(ullage, log, monkeypatch):
    def forbidden(*_):
        raise UllageError("events are forbidden")

    monkeypatch.setattr("tui.pending.text_output.recent_events", forbidden)
    pod = ullage("why", "--demo", "-o", "csv").out.splitlines()[1].split(",")[0]
    assert ullage("why", pod, "--demo", "--log-file", log).status != 2
    assert "events are forbidden" in log.read_text()


@pytest.mark.parametrize("command", ["completion bash", "simon apply -f missing", "reporter lint --defaults"])
def test_a_command_that_reads_no_cluster_has_a_log_too(ullage, log, command):
    ullage(*command.split(), "--log-file", log)
    assert "Running the command" in log.read_text()


def test_the_flag_overrides_the_environment_and_each_run_is_appended(nodes, log, tmp_path, monkeypatch):
    monkeypatch.setenv("ULLAGE_LOG_FILE", str(log))
    nodes()
    nodes()
    nodes("--log-file", tmp_path / "other.log")
    assert log.read_text().count("Exiting with status 0") == 2
    assert (tmp_path / "other.log").read_text().count("Exiting with status 0") == 1


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_the_log(nodes, log, exists):
    if exists:
        log.touch()
        log.chmod(0o644)
    nodes("--log-file", log)
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


@pytest.mark.parametrize("path", [".", "missing/ullage.log", pytest.param("/dev/full", marks=needs_full_device)])
def test_a_log_that_cannot_be_written_is_an_error(nodes, tmp_path, path):
    outcome = nodes("--log-file", tmp_path / path)
    assert (outcome.status, outcome.out) == (2, "")
    assert f"can't write the log file {tmp_path / path}" in outcome.err


def test_a_bug_in_a_thread_is_logged_without_its_text(log):
    program = """
import threading, tui.cli, tui.nodes.command
def bug():
    raise KeyError("hunter" + "2")
def run_report(*_):
    thread = threading.Thread(target=bug)
    thread.start()
    thread.join()
tui.nodes.command.run_report = run_report
tui.cli.main()
"""
    process = subprocess.run(
        [sys.executable, "-c", program, "nodes", "--log-file", log], capture_output=True, text=True
    )
    assert "a background thread stopped on KeyError" in process.stderr
    assert "in bug" in log.read_text()
    assert SECRET not in process.stderr + log.read_text()


@needs_full_device
def test_a_full_disk_under_standard_output_exits_2_with_one_line(dump):
    command = [sys.executable, "-c", "import tui.cli; tui.cli.main()", "nodes", "--from", dump(node("n"))]
    with Path("/dev/full").open("w") as full:
        process = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 2
    assert process.stderr == "ullage: can't write to standard output: No space left on device\n"
