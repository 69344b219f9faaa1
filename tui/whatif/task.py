"""One scenario being answered on a thread of its own."""

import threading
from collections.abc import Callable, Sequence

from tui.whatif import CANCELLED
from ullage.errors import UllageError, safe_message
from ullage.whatif.answer import WhatIfAnswer, answer
from ullage.whatif.comparison import ComparisonRow, compare
from ullage.whatif.fork import Fork
from ullage.whatif.scenario import Scenario

_ONE_AT_A_TIME = threading.Lock()


class WhatIfTask:
    def __init__(self, fork: Fork, scenario: Scenario, wake: Callable[[], None]) -> None:
        self.fork, self.scenario, self._wake = fork, scenario, wake
        self.answer: WhatIfAnswer | None = None
        self.compared: Sequence[ComparisonRow] = ()
        self.error = ""
        self.progress = 0.0
        self.cancelled = False
        self._thread = threading.Thread(target=self._work, name="what-if", daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return bool(self.answer or self.error)

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _watch(self, share: float) -> None:
        if self.cancelled:
            raise UllageError(CANCELLED)
        self.progress = share
        self._wake()

    def _work(self) -> None:
        try:
            with _ONE_AT_A_TIME:
                found = answer(self.fork, self.scenario, self._watch)
                self.compared, _ = compare(found.outcome), found.stranded
            self._watch(1.0)  # It may have been cancelled since the last pod was placed.
            self.answer = found
        except Exception as error:  # A thread that died unseen would leave the pane working for ever.
            self.error = safe_message(error)
        self._wake()
