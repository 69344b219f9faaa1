"""How a feature registers its command in `tui/features.py`."""

from typing import NamedTuple


class CommandEntry(NamedTuple):
    """What is known of a command before its code is imported."""

    name: str
    path: str
    """Where the command is, as `module:name`. It is a function, or a cyclopts `App` that has subcommands.

    A function has a keyword parameter `options`, of type `BaseOptions` or `CommonOptions`, and returns an exit status.
    Its parameters become flags, and its docstring becomes its `--help`.
    """
    summary: str
    """The command's line in `ullage --help`."""
