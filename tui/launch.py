import gc
import logging
import os
import sys

from tui.app import Console
from tui.target import Target
from tui.themes import ThemeName
from ullage.errors import UllageError

_THREAD_SLICE_SECONDS = 0.001
_OBJECTS_PER_COLLECTION = 10_000


def launch(target: Target, namespace: str | None, theme: ThemeName) -> int:
    if not sys.stdin.isatty():
        _read_keys_from_terminal()
    # A key passes through three threads, and each waits one slice for a thread that is decoding.
    sys.setswitchinterval(_THREAD_SLICE_SECONDS)
    # What the imports made lives for ever; a collection that walked it all would be felt as a pause.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    logging.disable()  # The HTTP libraries would write addresses over the screen.
    console = Console(target, namespace, theme)
    console.run()
    if console.failure:
        raise console.failure
    return 2 if console.return_code else 0


def _read_keys_from_terminal() -> None:
    """Standard input held the objects for `--from -`."""
    try:
        os.dup2(os.open(os.ttyname(sys.stdout.fileno()), os.O_RDONLY), sys.stdin.fileno())
    except OSError as error:
        raise UllageError(f"the console can't read keys from the terminal: {error.strerror}") from None
