"""The installed command on a pseudo-terminal."""

import base64
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.manifests import node
from tests.terminal import ULLAGE, Terminal

LEAVES_THE_ALTERNATE_SCREEN = b"\x1b[?1049l"


def test_keys_that_arrive_at_once_act_in_order_and_the_copy_crosses_ssh():
    with Terminal([ULLAGE, "--demo"]) as terminal:
        terminal.wait_for("62 nodes")
        terminal.type("2/edge-b\ry")
        terminal.wait_for("Copied")
        assert b"\x1b]52;c;" + base64.b64encode(b"edge-b-01") in terminal.output
        terminal.type("q")
        assert terminal.exit_status() == 0
        assert LEAVES_THE_ALTERNATE_SCREEN in terminal.output


def test_without_a_cluster_it_restores_the_terminal_and_says_why():
    with Terminal([ULLAGE]) as terminal:
        assert terminal.exit_status() == 2
        assert b"try --demo" in terminal.output.partition(LEAVES_THE_ALTERNATE_SCREEN)[2]


def test_no_color_sends_no_colour():
    with Terminal([ULLAGE, "--demo"], env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("holds 14")
        codes = {code for found in re.findall(rb"\x1b\[([\d;]*)m", terminal.output) for code in found.split(b";")}
        assert codes <= {b"0", b"1", b"2", b"7", b"39", b"49"}
        assert b"7" in codes


def test_objects_on_standard_input_leave_the_keyboard_working(dump):
    with dump(node("piped")).open() as objects, Terminal([ULLAGE, "--from", "-"], stdin=objects) as terminal:
        terminal.wait_for("piped")
        terminal.type("q")
        assert terminal.exit_status() == 0


def test_the_wheel_holds_the_whole_product_and_both_commands(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    sources = (file for package in ("ullage", "tui", "widgets") for file in (root / package).rglob("*.*"))
    assert {str(file.relative_to(root)) for file in sources if file.suffix != ".pyc"} <= packed
    assert shutil.which("kubectl-ullage", path=Path(ULLAGE).parent)
