import signal
from collections.abc import Callable

from textual.app import App, SuspendNotSupported

from ullage.errors import UllageError


def run_login_in_terminal(app: App[None], login: Callable[[], bytes]) -> bytes:
    """Called on a source's thread when a login program must prompt."""

    def suspended() -> bytes | Exception:
        # Ctrl-C should end the login program and bring the console back.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with app.suspend():
                try:
                    return login()
                except (UllageError, OSError) as error:
                    return error
        except SuspendNotSupported:
            return UllageError("the login program needs a terminal to prompt on")
        finally:
            signal.signal(signal.SIGINT, handler)

    outcome = app.call_from_thread(suspended)
    if isinstance(outcome, Exception):
        raise UllageError(f"{outcome}; press ctrl+r to try again")
    return outcome
