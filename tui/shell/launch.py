"""Runs the console on the terminal, and makes sure that it cleans up however it ends."""

import asyncio
import codecs
import gc
import logging
import os
import select
import signal
import sys
import threading
from functools import partial

from tui.shell.app import ConsoleApp
from tui.signals import TERMINATION_SIGNALS
from ullage.errors import UllageError
from widgets.text import printable

_THREAD_SLICE_SECONDS = 0.001
_OBJECTS_PER_COLLECTION = 50_000
"""One refresh of 5,000 nodes allocates fewer objects than this, so a refresh alone starts no garbage collection."""


def launch(console: ConsoleApp) -> int:
    """Run the console until the user quits, and return the exit status. Raise the error that ended it, if any."""
    if not sys.stdin.isatty():
        _read_keys_from_terminal()
    _tune_interpreter_for_quick_keys()
    # Without a handler, Python would write the HTTP libraries' warnings over the screen.
    logging.root.handlers = [logging.NullHandler()]
    for signal_number in TERMINATION_SIGNALS:
        signal.signal(signal_number, lambda *_: _quit_on_signal(console))
    if sys.platform != "win32":
        _ignore_keys_that_are_not_utf8()
    if hasattr(select, "poll") and hasattr(signal, "SIGHUP"):
        threading.Thread(target=_exit_on_hangup, args=(console,), daemon=True).start()
    console.run(mouse=console.settings.mouse)
    for line in console.finish_controls():
        print(f"ullage: {printable(line)}", file=sys.stderr)  # noqa: T201
    if console.crash:
        raise console.crash
    if console.startup_error:
        raise console.startup_error
    return 2 if console.return_code else 0


def _tune_interpreter_for_quick_keys() -> None:
    # A key passes through three threads, and each may wait one time slice for a thread that is decoding objects.
    sys.setswitchinterval(_THREAD_SLICE_SECONDS)
    # The objects that imports created are never freed. A garbage collection that scanned them would be felt as a pause.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _ignore_keys_that_are_not_utf8() -> None:
    """Textual would crash on such a key, for example an accented one on a Latin-1 terminal."""
    from textual.drivers import linux_driver  # It can't be imported on Windows.

    vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(codecs.getincrementaldecoder(name), "ignore")


def _read_keys_from_terminal() -> None:
    """Connect standard input to the terminal again, after `--from -` has read objects from a pipe."""
    if not hasattr(os, "ttyname"):
        raise UllageError("on this system the console can't read both objects and keys; save the objects to a file")
    try:
        os.dup2(os.open(os.ttyname(sys.stdout.fileno()), os.O_RDONLY), sys.stdin.fileno())
    except OSError as error:
        raise UllageError(f"the console can't read keys from the terminal: {error.strerror}") from None


def _quit_on_signal(console: ConsoleApp) -> None:
    if not console.is_running:
        sys.exit()
    console.close_sessions()  # A login program that has the terminal would block the event loop.
    asyncio.get_running_loop().call_soon_threadsafe(console.exit)


def _exit_on_hangup(console: ConsoleApp) -> None:
    """Exit the process at once when the terminal goes away, which can happen without a signal.

    There is no terminal left to restore, and Textual would wait for ever to write to it.
    """
    watcher = select.poll()
    watcher.register(sys.stdin, 0)
    [(_, events)] = watcher.poll()
    if events & select.POLLHUP:
        console.finish_controls()
        console.close_sessions()
        os._exit(128 + signal.SIGHUP)
