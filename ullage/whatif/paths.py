"""Telling which part of a change's text is the name of a file."""

import os
from collections.abc import Callable
from pathlib import Path

from ullage.files.documents import expand_home

PathFinder = Callable[[str, Path], str]
"""Is given a change's text and the folder that paths start from. Returns the path at the start of the text, or ""."""


def is_file(name: str, folder: Path = Path()) -> bool:
    """Return whether a name means a file rather than an object in the cluster."""
    # Unlike Path.is_file, os.path.isfile never raises, whatever the user has typed.
    return name.lower().endswith((".yaml", ".yml", ".json")) or os.path.isfile(folder / expand_home(name))  # noqa: PTH113


def no_path(text: str, folder: Path) -> str:
    return ""


def whole_text(text: str, folder: Path) -> str:
    return "" if text == "-" else text  # A dash is standard input.


def whole_text_if_file(text: str, folder: Path) -> str:
    return text if is_file(text, folder) else ""


def file_before_number(text: str, folder: Path) -> str:
    """Return the FILE of `FILE=NUMBER`."""
    name, _, _ = text.rpartition("=")
    return whole_text_if_file(name, folder)
