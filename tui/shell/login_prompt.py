"""Gives the terminal to a kubeconfig's login program while it prompts the user."""

import signal
from collections.abc import Callable

from textual.app import App, SuspendNotSupported

from ullage.errors import UllageError


def run_login_in_terminal(app: App[None], login: Callable[[], bytes]) -> bytes:
    """Suspend the console, run `login`, and return its output. A source calls this from its own thread."""

    def run_suspended() -> bytes | Exception:
        # Ctrl-C should end the login program and bring the console back.
        previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with app.suspend():
                try:
                    return login()
                except (UllageError, OSError) as error:
                    return error  # If it passed through `suspend`, Textual would not restore the screen.
        except SuspendNotSupported:
            return UllageError("the login program needs a terminal to prompt on")
        finally:
            signal.signal(signal.SIGINT, previous_handler)

    outcome = app.call_from_thread(run_suspended)
    if isinstance(outcome, Exception):
        raise UllageError(f"{outcome}; press ctrl+r to try again") from outcome
    return outcome
