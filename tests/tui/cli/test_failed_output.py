"""An answer that could not be written whole must never look like success, or like "no"."""

import os
import resource
import signal
import subprocess

import pytest

from tests.terminal import ULLAGE

COMMANDS = [
    ["nodes", "--demo"],
    ["nodes", "--demo", "-o", "json"],
    ["triage", "--demo", "-o", "csv"],
    ["whatif", "--demo", "--drain", "edge-b-01"],
    ["completion", "bash"],
    ["--help"],
]


def run(words, output, unbuffered="", before_start=None):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [ULLAGE, *words], stdout=output, stderr=subprocess.PIPE, text=True, env=environment, preexec_fn=before_start
    )


def assert_says_that_it_could_not_write(finished):
    assert finished.returncode == 2
    assert "can't write" in finished.stderr
    assert "Traceback" not in finished.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"], ids=["buffered", "unbuffered"])
@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_a_disk_that_fills_up_halfway_is_an_error(words, unbuffered, tmp_path):
    with (tmp_path / "answer").open("w") as output:
        finished = run(words, output, unbuffered, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))
    assert_says_that_it_could_not_write(finished)


def test_closed_standard_output_is_an_error():
    assert_says_that_it_could_not_write(run(COMMANDS[0], None, before_start=lambda: os.close(1)))


@pytest.mark.parametrize("words", COMMANDS[:2], ids=" ".join)
def test_a_closed_pipe_is_quiet(words):
    reader, writer = os.pipe()
    os.close(reader)
    finished = run(words, writer)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (-signal.SIGPIPE, "")
