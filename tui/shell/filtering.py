"""Parses what the user types after `/` into a test for rows."""

import re
from collections.abc import Callable

from ullage.model.record import Labels
from ullage.model.selector import parse_selector

RowFilter = Callable[[str, Labels], bool]
"""Takes a row's text and its object's labels, and returns whether to show the row."""

_LOOKS_LIKE_SELECTOR = re.compile(r"^-l\b|=|\s(not)?in\s*\(")


def parse_filter(text: str) -> RowFilter:
    """Return the filter that the text describes, or raise ValueError.

    The text is a label selector if it looks like one or starts with `-l`. Otherwise it is words that must all appear
    in the row, and a `!word` must not appear.
    """
    if _LOOKS_LIKE_SELECTOR.search(text):
        selector = parse_selector(text.removeprefix("-l"))
        return lambda _, labels: selector.matches(labels)
    words = text.lower().split()
    if not words:
        return lambda *_: True
    required = [word for word in words if not word.startswith("!")]
    excluded = [word.removeprefix("!") for word in words if word.startswith("!") and word != "!"]

    def matches(row_text: str, _: Labels) -> bool:
        row_text = row_text.lower()
        return all(word in row_text for word in required) and not any(word in row_text for word in excluded)

    return matches
