"""The command line. Only opening the console imports Textual."""

from tui.cli.commands import main

__all__ = ["main"]
