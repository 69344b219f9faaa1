"""The log file that `--log-file` asks for.

Only Ullage's own logger writes to it. The HTTP libraries' loggers don't, since they quote addresses and headers.
"""

import logging
import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from tui.cli.output import print_note
from ullage import __version__
from ullage.errors import LOGGER, UllageError
from widgets.text import printable

_FLAG = "--log-file"
_OWNER_ONLY = 0o600


def requested_log_path(words: Sequence[str]) -> Path | None:
    """Return the path that `--log-file` or ULLAGE_LOG_FILE gives, if there is one.

    The flag is found by hand, so that the log is already open if importing or parsing the command fails.
    """
    path = os.environ.get("ULLAGE_LOG_FILE", "")
    for word, next_word in zip(words, [*words[1:], ""], strict=False):
        if word == _FLAG and not next_word.startswith("-"):
            path = next_word
        elif word.startswith(f"{_FLAG}="):
            path = word.removeprefix(f"{_FLAG}=")
    # Path.expanduser would raise for an unknown user.
    return Path(os.path.expanduser(path)) if path else None  # noqa: PTH111


@contextmanager
def logging_to(path: Path | None) -> Iterator[None]:
    """Append Ullage's log to `path` for the length of the block. Raise UllageError if the file can't be written."""
    if path is None:
        yield
        return
    with _open_private_file(path) as file:
        handler = _LogFileHandler(file)
        previous_level = LOGGER.level
        LOGGER.setLevel(logging.INFO)
        LOGGER.addHandler(handler)
        try:
            LOGGER.info("Starting Ullage %s on Python %s (%s)", __version__, sys.version.split()[0], sys.platform)
            if handler.write_error:
                raise _unwritable(path, handler.write_error)
            yield
        finally:
            LOGGER.removeHandler(handler)
            LOGGER.setLevel(previous_level)
    if handler.write_error:
        print_note(f"the log file {path} is incomplete: {handler.write_error.strerror}")


def is_logging_to_terminal() -> bool:
    """Return whether the log file is a terminal, as with `--log-file /dev/stderr`."""
    return any(isinstance(handler, _LogFileHandler) and handler.file.isatty() for handler in LOGGER.handlers)


def _open_private_file(path: Path) -> FileIO:
    """Open `path` for appending, so that only its owner can read it, even if it existed already."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, _OWNER_ONLY)
        file = FileIO(descriptor, "a")
        if hasattr(os, "fchmod") and stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.fchmod(descriptor, _OWNER_ONLY)
    except OSError as error:
        raise _unwritable(path, error) from None
    return file


def _unwritable(path: Path, error: OSError) -> UllageError:
    return UllageError(f"can't write the log file {path}: {error.strerror}; give another path to {_FLAG}")


class _LogFileHandler(logging.Handler):
    """Writes each record at once. If that fails, it keeps the error, where the standard handler prints a traceback."""

    def __init__(self, file: FileIO) -> None:
        super().__init__()
        self.file = file
        self.write_error: OSError | None = None

    def emit(self, record: logging.LogRecord) -> None:
        timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        # A message may quote an object's name, which could hold a terminal's control characters.
        message = "\n".join(map(printable, record.getMessage().rstrip().split("\n")))
        try:
            self.file.write(f"{timestamp} {record.levelname} {message}\n".encode(errors="backslashreplace"))
        except OSError as error:
            self.write_error = error
