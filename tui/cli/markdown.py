"""Builds the GitHub-flavoured Markdown for a pull request or a ticket. All text that is passed in stays plain text."""

import re
from collections.abc import Sequence

from widgets.text import printable

_MAX_ITEMS = 30
_MAX_TEXT_LENGTH = 400
"""With these two limits, a whole answer stays under GitHub's limit of 65,536 characters for a comment."""
_VERDICT_MARKS = {True: "✅", False: "❌", None: "❓"}
_PLAIN_WORD = re.compile(r"\(?(?!www\.)[A-Za-z0-9][A-Za-z0-9.,/=%'-]*(\(s\))?[):;,.]{0,2}|", re.IGNORECASE)
_BACKTICKS = re.compile(r"`+")


def escape(text: str) -> str:
    """Return Markdown that shows the text as it is, on one line.

    A word with any unusual character becomes a code span. A backslash would not be enough: it does not stop a
    mention of `@someone`, a reference to `#1` or a link.
    """
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else _code_span(word) for word in printable(text).split())


def _code_span(word: str) -> str:
    longest_run = max(map(len, _BACKTICKS.findall(word)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {word} {fence}" if longest_run else f"{fence}{word}{fence}"


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + " …"


def verdict_heading(fits: bool | None, verdict: str) -> str:
    return f"### {_VERDICT_MARKS[fits]} {escape(_shorten(verdict))}\n"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table of the first rows, or nothing if there are none."""
    if not rows:
        return ""
    first_rows = [[_shorten(cell) for cell in row] for row in rows[:_MAX_ITEMS]]
    return whole_table(header, first_rows) + _left_out(len(rows))


def whole_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table of all the rows, however long that makes it."""
    lines = [_table_row(header), "|" + "---|" * len(header), *map(_table_row, rows)]
    return "\n".join(lines) + "\n"


def _table_row(cells: Sequence[str]) -> str:
    # A bar ends the cell even inside a code span, unless it has a backslash.
    return "| " + " | ".join(escape(cell).replace("|", r"\|") for cell in cells) + " |"


def bullet_list(title: str, items: Sequence[str]) -> str:
    """Return a titled list of the first items, or nothing if there are none."""
    if not items:
        return ""
    bullets = "".join(f"- {escape(_shorten(item))}\n" for item in items[:_MAX_ITEMS])
    return f"**{title}**\n\n{bullets}{_left_out(len(items))}"


def _left_out(total: int) -> str:
    return f"\nAnd {total - _MAX_ITEMS:,} more. Use `-o json` to see them all.\n" if total > _MAX_ITEMS else ""
