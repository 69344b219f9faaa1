import re

import pytest

from tests.simon.experiments import gpu_node, gpu_pod, write
from tests.tui.driving import LARGE, console


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def change(operator, label, text):
    """Find a setting with the filter, replace its text, and clear the filter again."""
    await operator.type(f"/{label}\n\n")
    await operator.press("ctrl+u")
    await operator.type(f"{text}\n")
    await operator.press("escape")


async def test_the_sample_runs_and_a_failed_pod_shows_its_reason():
    async with console() as operator:
        await operator.type("7x")
        await operator.sees(r"(?s)Failed: \d+ unscheduled.*% of GPUs allocated.*[⠁-⣿].*lacks CPU.*job-")
        await operator.type("\n")
        await operator.sees("Why +0/60 nodes are available")
        await operator.press("escape", "d")
        await operator.sees("a100-00 +A100 +[▁-▇·]")


async def test_a_setting_is_checked_as_it_is_typed_and_escape_undoes_it():
    async with console() as operator:
        await operator.type("7jj\nq")
        assert "1.3q▏" in operator.cursor_line and "a number from 0 to 100" in operator.cursor_line
        await operator.type("\nx")
        assert "Load: a number from 0 to 100" in operator.screen
        await operator.press("enter", "backspace", "enter", "enter", "9", "escape")
        assert re.search(r"Load +1\.3 +times", operator.cursor_line)


async def test_one_key_compares_the_policies():
    async with console(size=LARGE) as operator:
        await operator.type("7C")
        await operator.sees("(?s)(● done.*){6}")
        await operator.type("j")
        assert "bestfit against the others" in operator.screen
        assert len(set(re.findall(r"\d\d\.\d\d%", operator.screen))) >= 5


async def test_a_long_run_leaves_the_other_panes_live_and_can_be_cancelled():
    async with console() as operator:
        await operator.type("7")
        await change(operator, "Load", "100")
        await operator.type("C")
        await operator.sees(r"fgd +[\d.]+%")
        await operator.type("2")
        assert "a100-a-01" in operator.screen
        await operator.type("7X")
        await operator.sees("cancelled")


async def test_the_connected_cluster_can_be_simulated_with_whole_gpus():
    async with console() as operator:
        await operator.type("7\nthis\nx")
        await operator.sees("75.00% of GPUs allocated")  # 35 of 48 run, and one is only gated.


async def test_a_config_fills_in_the_form(tmp_path):
    write(tmp_path / "cluster.yaml", gpu_node("n", 4), gpu_pod("p"))
    settings = {"workloadTuningConfig": {"ratio": 0.5, "seed": 9}}
    write(tmp_path / "mine.yaml", {"spec": {"cluster": {"customConfig": "cluster.yaml"}, "customConfig": settings}})
    async with console() as operator:
        await operator.type("7\nconfig\nj\ncluster.y\n")
        assert "cluster.yaml: holds 2 documents" in operator.screen
        await operator.type("\nmine\n")
        assert re.search(r"(?s)Load +0\.5 .*Seed +9 ", operator.screen)
        await operator.type("x")
        await operator.sees("(?s)Success.*50.00% of GPUs allocated")


async def test_saved_settings_give_the_same_run(ullage):
    async with console() as operator:
        await operator.type("7j\nbestfit\nW")
        await operator.press("ctrl+u", "~", "z", "ctrl+u")
        await operator.type("simon\n")
        await operator.sees("Saved simon-config.yaml")
        await operator.type("W")
        await operator.press("ctrl+u")
        await operator.type("simon\n")
        await operator.sees("simon already exists")
        await operator.type("x")
        await operator.sees("Failed: ")
        shown = re.search(r"([\d.]+%) of GPUs allocated", operator.screen)[1]
    printed = ullage("simon", "apply", "-f", "simon/simon-config.yaml", "-s", "simon/scheduler-config.yaml").out
    assert shown in printed and "Policy bestfit" in printed
