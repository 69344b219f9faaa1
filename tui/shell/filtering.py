import re
from collections.abc import Callable

from ullage.model.record import Labels
from ullage.model.selector import parse_selector

RowFilter = Callable[[str, Labels], bool]
"""Whether a row with this text and these labels passes."""

_SELECTOR = re.compile(r"^-l\b|=|\s(not)?in\s*\(")


def parse_filter(text: str) -> RowFilter:
    """A label selector if it looks like one or follows `-l`. Else words that must all appear; `!word` must not."""
    if _SELECTOR.search(text):
        selector = parse_selector(text.removeprefix("-l"))
        return lambda _, labels: selector.matches(labels)
    words = text.lower().split()
    wanted = [word for word in words if not word.startswith("!")]
    banned = [word[1:] for word in words if word.startswith("!") and word != "!"]

    def keep(row: str, _: Labels) -> bool:
        row = row.lower()
        return all(word in row for word in wanted) and not any(word in row for word in banned)

    return keep if words else lambda *_: True
