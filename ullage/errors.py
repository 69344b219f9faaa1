"""Errors that users see, and the log for those that they don't."""

import logging
import re
import traceback
from pathlib import Path

LOGGER = logging.getLogger("ullage")
LOGGER.addHandler(logging.NullHandler())

_QUOTED_OUTPUT = re.compile(r"(the login program .*?|answered \d{3}): .*", re.DOTALL)


class UllageError(Exception):
    """A failure whose message is complete and safe to show to the user."""


def safe_message(error: Exception) -> str:
    """Return a message that is safe to show. A bug is named by its place, since its text might quote a credential."""
    if isinstance(error, UllageError):
        return str(error)
    return f"a bug ({bug_location(error)}); please report it"


def bug_location(error: Exception) -> str:
    """Return an exception's type and where it was raised, such as `KeyError at store.py:12`."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return type(error).__name__
    return f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"


def without_quoted_output(message: str) -> str:
    """Return a message without the words of a login program or a failing server, which may repeat a credential.

    The user sees the whole message. Use this for what is written to a file: the log, or a recording.
    """
    return _QUOTED_OUTPUT.sub(r"\1", message)


def log_exception(doing: str, error: Exception) -> None:
    """Log an exception that the caller goes on after. `doing` completes the sentence "Error while ...".

    A bug is logged with its traceback, but without its text, which might quote a credential.
    """
    if isinstance(error, UllageError):
        LOGGER.warning("Error while %s: %s", doing, without_quoted_output(str(error)))
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        LOGGER.error("Error while %s: %s\nTraceback (most recent call last):\n%s", doing, type(error).__name__, frames)
