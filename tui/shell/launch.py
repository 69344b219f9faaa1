"""Gives the console the terminal, and sees that it lets go however things end."""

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

from textual.drivers import linux_driver

from tui.shell.app import ConsoleApp
from ullage.errors import UllageError
from widgets.text import printable

_THREAD_SLICE_SECONDS = 0.001
_OBJECTS_PER_COLLECTION = 50_000
"""More than one update of 5,000 nodes makes and frees, so that updates alone cause none."""


def launch(console: ConsoleApp) -> int:
    if not sys.stdin.isatty():
        _read_keys_from_terminal()
    # A key passes through three threads, and each waits one slice for a thread that is decoding.
    sys.setswitchinterval(_THREAD_SLICE_SECONDS)
    # What the imports made lives for ever; a collection that walked it all would be felt as a pause.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # Without a handler, Python would write the HTTP libraries' warnings over the screen.
    logging.root.handlers = [logging.NullHandler()]
    # Textual would crash on a key that is not UTF-8, such as an accented one on a Latin-1 terminal.
    vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(codecs.getincrementaldecoder(name), "ignore")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: _ask_to_leave(console))
    threading.Thread(target=_leave_on_hangup, args=(console,), daemon=True).start()
    console.run(mouse=console.settings.mouse)
    for outcome in console.deck.finish():
        print(f"ullage: {printable(outcome)}", file=sys.stderr)  # noqa: T201
    if console.crash:
        raise console.crash
    if console.failure:
        raise console.failure
    return 2 if console.return_code else 0


def _read_keys_from_terminal() -> None:
    """Standard input held the objects for `--from -`."""
    try:
        os.dup2(os.open(os.ttyname(sys.stdout.fileno()), os.O_RDONLY), sys.stdin.fileno())
    except OSError as error:
        raise UllageError(f"the console can't read keys from the terminal: {error.strerror}") from None


def _ask_to_leave(console: ConsoleApp) -> None:
    if not console.is_running:
        sys.exit()
    console.presenter.let_go()  # A login program that has the terminal would hold up the loop.
    asyncio.get_running_loop().call_soon_threadsafe(console.exit)


def _leave_on_hangup(console: ConsoleApp) -> None:
    """No signal need come. There is no terminal left to restore, and Textual would wait for ever to write to it."""
    watcher = select.poll()
    watcher.register(sys.stdin, 0)
    if watcher.poll()[0][1] & select.POLLHUP:
        console.deck.finish()
        console.presenter.let_go()
        os._exit(128 + signal.SIGHUP)
