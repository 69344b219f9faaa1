"""Whatever is typed into a prompt stays text, and never ends the console."""

import random

import pytest

from tests.terminal import ULLAGE, Terminal
from tests.tui.driving import LARGE, console
from tui.features import pane_entries
from ullage.whatif.verbs import all_verbs

AWKWARD = ["[/]", "[bold", "[@click=quit]x", "a[0]", "\\[", "$x", "{0}", "%s", "'\"", "..", "名前", "-1", "1e999", " "]
REAL = ["edge-b-01", "shop/web", "cpu=2", "3", "all", "zone=a"]
PROMPTS_EVERYWHERE = ":/s"
PROMPTS_BY_PANE = {"1": "nct", "2": "bw", "3": "w", "4": "w", "5": "w", "6": "wO", "7": "\n", "8": "HD\n"}


async def test_a_verb_whose_usage_has_brackets_opens_its_picker():
    async with console() as operator:
        await operator.type("6wrequests\n")
        assert "[" in operator.app._keyboard.picker.border_title


@pytest.mark.parametrize("pane", [entry.key for entry in pane_entries()])
async def test_verbs_and_awkward_names_in_every_prompt(pane, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choose = random.Random(pane).choice
    async with console(size=LARGE) as operator:
        for prompt in PROMPTS_EVERYWHERE + PROMPTS_BY_PANE.get(pane, "") * 2:
            await operator.type_at_once(pane + prompt)
            for words in (choose([*all_verbs(), *AWKWARD]), choose(AWKWARD + REAL), choose(AWKWARD)):
                if operator.app._keyboard.is_prompting:
                    await operator.type_at_once(f"{words}\n" if prompt != ":" else f"{choose(AWKWARD)}{words}\n")
            await operator.press("escape", "escape")
            assert operator.app.is_running
        await operator.sees("62 nodes")


async def test_every_verb_with_an_awkward_argument():
    choose = random.Random(0).choice
    async with console(size=LARGE) as operator:
        for verb in all_verbs():
            await operator.type_at_once(f"6w{verb}\n")
            if operator.app._keyboard.is_prompting:
                await operator.type_at_once(f"{choose(AWKWARD)}\n")
            await operator.press("escape", "escape")
        await operator.sees("62 nodes")


@pytest.mark.parametrize("keys", ["q2", "q:", "q?", "\x035\r"])
def test_keys_after_the_one_that_quits_are_ignored(keys):
    with Terminal([ULLAGE, "--demo"]) as terminal:
        terminal.wait_for("Overview")
        terminal.type(keys)
        assert terminal.exit_status() == 0
        assert "Error" not in terminal.text
