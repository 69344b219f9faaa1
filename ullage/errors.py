import traceback
from pathlib import Path


class UllageError(Exception):
    """A failure whose message is complete and safe to show to the user."""


def described(error: Exception) -> str:
    """A bug is told by its place, since its message might quote anything."""
    if isinstance(error, UllageError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"a bug ({type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}); please report it"
