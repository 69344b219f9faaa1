"""Errors that users see, and the log for those that they don't."""

import logging
import traceback
from pathlib import Path

LOGGER = logging.getLogger("ullage")
LOGGER.addHandler(logging.NullHandler())


class UllageError(Exception):
    """A failure whose message is complete and safe to show to the user."""


def safe_message(error: Exception) -> str:
    """Return a message that is safe to show. A bug is named by its place, since its text might quote a credential."""
    if isinstance(error, UllageError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"a bug ({type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}); please report it"


def log_exception(doing: str, error: Exception) -> None:
    """Log an exception that the caller goes on after. `doing` completes the sentence "Error while ...".

    A bug is logged with its traceback, but without its text, which might quote a credential.
    """
    if isinstance(error, UllageError):
        LOGGER.warning("Error while %s: %s", doing, error)
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        LOGGER.error("Error while %s: %s\nTraceback (most recent call last):\n%s", doing, type(error).__name__, frames)
