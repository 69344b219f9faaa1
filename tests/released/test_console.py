"""The released keys and settings file, tried in a terminal so that nothing depends on how the console is built."""

import base64
import re
import time

import pytest

from tests.manifests import NOW
from tests.released.samples import FILES
from tests.terminal import ULLAGE, Terminal

COMMAND = [ULLAGE, "--demo", f"--at={NOW.isoformat()}"]
WIDE = (260, 45)
KEYS = """
    1 2 3 4 5 6 7 8 j ↓ k ↑ ctrl+f pagedown ctrl+b pageup g home G end enter esc tab shift+tab / s S b r x C X W d
    ← h → l w space del backspace F O u U z [ ] H D T E A Z o p < > @ , . R e y Y : n c ctrl+r i t ? q ctrl+c
"""
OPEN_TABLE = {"nodes": "2", "pods": "2\r", "throttles": "3", "quotas": "4", "pending": "5"}
HIDDEN_BY_SETTINGS = {
    "nodes": ["alloc", "Mem used", "Pods", "GPU req", "Disk", "Reclaim", "limit", "standing"],
    "pods": ["state", "cpu req", "cpu used", "mem req", "mem used", "gpu req", "age"],
    "throttles": ["resource", "used", "threshold", "full", "status"],
    "quotas": ["kind", "resource", "used", "hard", "full", "note"],
    "pending": ["kind", "pods", "for", "state", "why"],
}


@pytest.fixture
def console():
    with Terminal(COMMAND, WIDE) as terminal:
        terminal.wait_for("62 nodes")
        terminal.wait_for("ImagePullBackOff")
        yield terminal


def copied(terminal, keys):
    """What those keys put on the clipboard."""
    terminal.type(keys)
    deadline = time.monotonic() + 30
    while not (found := re.search(rb"\x1b\]52;c;([\w+/=]*)\a", terminal.output)):
        assert time.monotonic() < deadline, f"{keys!r} copied nothing: {terminal.text[-2000:]}"
        terminal.read(0.1, once=True)
    return base64.b64decode(found[1]).decode()


def titles(terminal, table):
    return copied(terminal, f"{OPEN_TABLE[table]}Y").splitlines()[0].lower()


def test_the_help_lists_every_key_and_the_main_ones_do_what_they_did(console):
    listed = {
        word for line in copied(console, "?Y").splitlines() for word in re.split(r"\s\s", line.strip())[0].split()
    }
    assert sorted(set(KEYS.split()) - listed) == []
    assert copied(console, "2/edge\rjy") == "edge-b-01"
    assert copied(console, "Gky") == "edge-b-01"
    assert copied(console, "gy") == "edge-a-01"
    assert copied(console, "3y") == "shop/api"
    assert copied(console, "4y") == "vision/gpus"
    assert copied(console, "5y") == "shop/api"
    console.type("q")
    assert console.exit_status() == 0


def test_the_settings_file_still_names_the_tables_and_columns(console):
    with Terminal(COMMAND, WIDE, {"ULLAGE_CONFIG": str(FILES / "settings.yaml")}) as configured:
        configured.wait_for("62 nodes")
        configured.wait_for("ImagePullBackOff")
        assert configured.text.isascii()
        assert b"\x1b[?1000h" not in configured.output, "it asks for the mouse"
        assert not re.search(rb"38;[25];", configured.output), "it does not keep to the terminal's own colours"
        assert "zone" in titles(configured, "nodes")
        for table, hidden in HIDDEN_BY_SETTINGS.items():
            usual, chosen = titles(console, table), titles(configured, table)
            assert [title for title in hidden if title.lower() not in usual] == [], table
            assert [title for title in hidden if title.lower() in chosen] == [], table
