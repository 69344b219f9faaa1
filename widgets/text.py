"""Lines of styled text, and how to measure, cut and wrap them.

A style is given by tones: names such as `dim` or `warn`, which the theme turns into colours. Nothing here parses
markup, so text that comes from a cluster can never style the screen or control the terminal.
"""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal

from rich.cells import cell_len, set_cell_size

Span = tuple[str, str]
"""A piece of text, and its tones separated by spaces."""
Line = list[Span]
Cut = Literal["end", "middle"]
"""Where a text that is too long loses characters."""


def printable(text: str) -> str:
    """Return the text with control and invisible characters as escapes, so that they cannot act or hide anything."""
    if text.isprintable():
        return text
    return "".join(map(_printable_character, text))


def plain_text(line: Line) -> str:
    """Return the line's text without its tones."""
    return printable("".join(text for text, _ in line))


def width_of(line: Line) -> int:
    """Return the number of terminal cells that the line takes."""
    return cell_len(plain_text(line))


def max_text_width(texts: Iterable[str]) -> int:
    """Return the width in cells of the text with the most characters. Measuring every text would be too slow."""
    return cell_len(printable(max(texts, key=len, default="")))


def with_tone(line: Line, tone: str) -> Line:
    """Return the line with this tone added to every span."""
    return [(text, f"{tones} {tone}") for text, tones in line]


def merge_spans(line: Line) -> Line:
    """Return the same line in fewer spans, because each span costs the terminal an escape sequence."""
    merged: Line = []
    for text, tone in line:
        if not text:
            continue
        if merged:
            previous_text, previous_tone = merged[-1]
            # Blanks that have no tone can take the tone of the span before them.
            if tone == previous_tone or (not tone and text.isspace()):
                merged[-1] = (previous_text + text, previous_tone)
                continue
        merged.append((text, tone))
    return merged


def fit(line: Line, width: int, *, right: bool = False, cut: Cut = "end") -> Line:
    """Return the line at exactly `width` cells: padded with blanks, or cut with an ellipsis."""
    whole = "".join([text for text, _ in line])
    if not whole.isprintable():
        return fit([(printable(text), tone) for text, tone in line], width, right=right, cut=cut)
    spare = width - (len(whole) if whole.isascii() else cell_len(whole))
    if spare >= 0:
        return [(" " * spare, ""), *line] if right else [*line, (" " * spare, "")]
    if width <= 0:
        return []
    tail_width = (width - 1) // 3 if cut == "middle" else 0
    tail = _reversed(_first_cells(_reversed(line), tail_width))
    return [*_first_cells(line, width - 1 - tail_width), ("…", "dim"), *tail]


def left_and_right(left: Line, right: Line, width: int) -> Line:
    """Return a line with one part at each edge. If both do not fit, the left part is cut first."""
    left_width = max(0, width - width_of(right))
    return fit(left, left_width) + fit(right, width - left_width)


def wrapped(text: str, tone: str, width: int) -> list[Line]:
    """Return the text as lines of at most `width` characters. A name is not broken at its hyphens."""
    return [[(part, tone)] for part in textwrap.wrap(printable(text), max(1, width), break_on_hyphens=False)]


def align_columns(rows: Sequence[Sequence[str]]) -> str:
    """Return rows of cells as a plain-text table, for a pipe or a ticket."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(set_cell_size, row, widths)).rstrip() + "\n" for row in rows)


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    if character in "\n\t":
        return " "
    return ascii(character).strip("'")


def _first_cells(line: Line, width: int) -> Line:
    kept = []
    for text, tone in line:
        size = min(width, cell_len(text))
        kept.append((set_cell_size(text, size), tone))
        width -= size
    return kept


def _reversed(line: Line) -> Line:
    return [(text[::-1], tone) for text, tone in reversed(line)]
