"""The exit statuses that all commands share."""

from enum import IntEnum


class ExitStatus(IntEnum):
    """What a command's exit status tells a script."""

    OK = 0
    """The command answered. If it was asked a yes-or-no question, the answer is yes."""
    NO = 1
    """The answer is no. For example, a pod does not fit."""
    ERROR = 2
    """There is no answer, because of a bad option or file, an unreachable cluster, or a bug."""
    UNKNOWN = 3
    """What decides the answer is forbidden, not measured or not modelled."""
    INTERRUPTED = 130
    """The user pressed Ctrl+C."""
