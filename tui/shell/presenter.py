"""Keeps the view on screen in step with the store, without ever making a key wait for the cluster."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from tui.shell.background import run_in_background
from tui.shell.panels import ApplyUpdate
from tui.shell.view import View
from ullage.errors import safe_message

if TYPE_CHECKING:
    from tui.shell.session import Session, ViewContext

_POLL_SECONDS = 0.3
_SLOWEST_POLL_SECONDS = 0.7
_REST = 9
"""Between those two, so many times what the last update cost: a key is slower while one is being worked out."""
_REPAINT_SECONDS = 0.05
_CLOCK_SECONDS = 5
"""Ages and overrides move with the clock, even where no object does."""


class Presenter:
    def __init__(self, view: Callable[[], View], shown: Callable[[], None]) -> None:
        self.scene: ViewContext | None = None
        self._stage: Session | None = None
        self.namespace: str | None = None
        self._view, self._shown = view, shown
        self._lock = asyncio.Lock()
        self._asked = asyncio.Event()
        self._behind = self._woken = False
        self._presented_at = self._cost = 0.0
        self.fault = ""
        """Why the view on screen could not be brought up to date."""

    def use(self, stage: Session | None) -> None:
        self.let_go()
        self._stage, self.scene = stage, None
        self.invalidate()

    def let_go(self) -> None:
        """From any thread."""
        if stage := self._stage:
            stage.source.stop()

    def invalidate(self, *, wake: bool = True) -> None:
        """The user changed what should be shown."""
        self._behind = True
        if wake:
            self._asked.set()

    def make_way(self) -> None:
        """The whole screen is about to be drawn. A thread that went on decoding would slow that down."""
        if self._stage:
            self._stage.source.store.defer_writes(_REPAINT_SECONDS)

    async def catch_up(self) -> None:
        """Wait until the screen shows what the user last asked for, so that a key acts on the right row."""
        if self._behind:
            await self._present()

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(
                    self._asked.wait(), min(max(_POLL_SECONDS, _REST * self._cost), _SLOWEST_POLL_SECONDS)
                )
            if self._asked.is_set() or self._outdated():
                await self._present()

    def _wake(self) -> None:
        self._woken = True

    def _outdated(self) -> bool:
        if self.scene is None:
            return False
        aged = time.monotonic() > self._presented_at + _CLOCK_SECONDS
        return aged or self._woken or self.scene.source.store.changed_since(self.scene.snapshot)

    async def _present(self) -> None:
        async with self._lock:
            self._asked.clear()
            self._woken = False
            stage, view = self._stage, self._view()
            if stage is None:
                return

            def prepare() -> tuple[ViewContext, ApplyUpdate, str]:
                scene = stage.scene(self.namespace, self._wake)
                try:
                    return scene, view.prepare(scene), ""
                except Exception as error:  # The other panes may be all that the user has.
                    return scene, lambda: None, safe_message(error)
                finally:
                    self._cost = time.thread_time()

            scene, update, fault = await run_in_background(prepare)
            if stage is self._stage and view is self._view():
                self.scene, self._presented_at, self._behind = scene, time.monotonic(), self._asked.is_set()
                self.fault = fault
                update()
                self._shown()
