"""Drives the console by keys, and reads its screen."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

from textual.events import Key

from tests.manifests import NOW
from tui.features import global_controls, pane_entries
from tui.shell.app import ConsoleApp
from tui.shell.target import fixed_target
from ullage.demo.cluster import Demo

SMALL, LARGE = (80, 24), (160, 45)


class Operator:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def cursor_line(self):
        return re.search("▌.*", self.screen)[0]

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def type(self, text):
        await self.press(*("enter" if character == "\n" else character for character in text))

    async def type_at_once(self, text):
        """As over a slow link. `type` waits up to two seconds after each key, for all threads to be idle."""
        for character in text:
            self.app.post_message(Key("enter", None) if character == "\n" else Key(character, character))
        await self.settle()

    async def settle(self):
        for _ in range(2):
            await self.pilot.pause()
            await self.app.presenter.catch_up()
            assert not self.app.presenter.error
        await self.pilot.pause()

    async def sees(self, pattern, seconds=20):
        deadline = time.monotonic() + seconds
        while not re.search(pattern, self.screen) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        assert re.search(pattern, self.screen), f"no {pattern!r} in\n{self.screen}"


def demo():
    source = Demo(NOW)
    source.load()
    return source


@asynccontextmanager
async def console(target=None, size=SMALL, patient=True, **options):
    async with ConsoleApp(target or fixed_target(demo()), pane_entries(), global_controls(), **options).run_test(
        size=size
    ) as pilot:
        operator = Operator(pilot)
        await operator.sees(r"[\d?] nodes? ")
        if patient:
            await operator.sees(r"(?s)\A(?!.*Looking at what)")
        await operator.settle()
        yield operator
        assert not operator.app.presenter.error
