"""Answers that may take long: from Prometheus, or from a sidecar calculator."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ullage.errors import UllageError

T = TypeVar("T")


class Later(Generic[T]):
    """Gives the last answer at once, and has a thread work out the next. One runs at a time."""

    def __init__(self) -> None:
        self.answer: T | None = None
        self.error = ""
        self.settled = False
        self._asked_for: object = self
        self._busy = False

    def ask(self, occasion: object, work: Callable[[], T], done: Callable[[], None]) -> T | None:
        """It is asked again only on another `occasion`. `done` is called on the thread."""

        def run() -> None:
            try:
                self.answer, self.error = work(), ""
            except UllageError as error:
                self.answer, self.error = None, str(error)
            finally:
                self.settled, self._busy = True, False
                done()

        if occasion is not self._asked_for and not self._busy:
            self._asked_for, self._busy = occasion, True
            threading.Thread(target=run, daemon=True).start()
        return self.answer
