"""The pictures in `screenshots/` match what the console shows."""

import html
import re

import pytest

from screenshots.make import FOLDER, SHOTS, draw


def words(picture):
    return html.unescape(" ".join(re.findall(r"<text[^>]*>([^<]*)", picture))).split()


@pytest.mark.parametrize("shot", SHOTS, ids=lambda shot: shot.name)
async def test_the_screen_is_as_pictured(shot):
    """If the change is meant, run `make screenshots` and look at them."""
    assert words(await draw(shot)) == words((FOLDER / f"{shot.name}.svg").read_text())
