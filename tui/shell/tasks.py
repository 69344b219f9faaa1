"""Answers that may take long: from the engine, Prometheus or a sidecar calculator."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from ullage.errors import safe_message

T = TypeVar("T")

_REST = 9
"""After each answer it rests so many times the processor time that the answer took."""


class BackgroundTask(Generic[T]):
    """Gives the last answer at once, and has a thread work out the next. One runs at a time."""

    def __init__(self) -> None:
        self.result: T | None = None
        self.error = ""
        self.settled = False
        self._asked_for: object = self
        self._busy = False
        self._hurried = threading.Event()

    def ask(self, key: object, work: Callable[[], T], done: Callable[[], None]) -> T | None:
        """It is asked again only on another `occasion`. `done` is called on the thread."""

        def run() -> None:
            try:
                self.result, self.error = work(), ""
            except Exception as error:  # A thread that died unseen would leave the old answer standing.
                self.result, self.error = None, safe_message(error)
            self.settled = True
            done()
            self._hurried.wait(_REST * time.thread_time())
            self._busy = False
            done()

        if key is not self._asked_for and not self._busy:
            self._asked_for, self._busy = key, True
            self._hurried.clear()
            threading.Thread(target=run, daemon=True).start()
        return self.result

    def hurry(self) -> None:
        """The last answer is of no use any more."""
        self._hurried.set()
