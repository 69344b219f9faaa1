"""How a long what-if reports its progress."""

from collections.abc import Callable

ProgressCallback = Callable[[float], None]
"""Is called with the share of the work that is done, from 0 to 1. It may raise an exception to cancel the work."""


def no_progress(share: float) -> None:
    """The callback of a caller that does not follow the progress."""
