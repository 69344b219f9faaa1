"""Lines of toned text. Nothing here parses markup, so text from outside can only ever be text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal

from rich.cells import cell_len, set_cell_size

Span = tuple[str, str]
"""Text and its tones: names, separated by spaces, that the theme gives a style."""
Line = list[Span]
Cut = Literal["end", "middle"]


def printable(text: str) -> str:
    """Control and invisible characters would act on the terminal or hide things, so they are spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c in "\n\t" else ascii(c)[1:-1] for c in text)


def plain_text(line: Line) -> str:
    return printable("".join(text for text, _ in line))


def width_of(line: Line) -> int:
    return cell_len(plain_text(line))


def max_text_width(texts: Iterable[str]) -> int:
    return cell_len(printable(max(texts, key=len, default="")))


def with_tone(line: Line, tone: str) -> Line:
    return [(text, f"{own} {tone}") for text, own in line]


def merge_spans(line: Line) -> Line:
    """The same in fewer spans, since each costs the terminal an escape sequence. Plain blanks join any tone."""
    spans: Line = []
    for text, tone in line:
        if spans and (tone == spans[-1][1] or not (tone or text.strip())):
            spans[-1] = spans[-1][0] + text, spans[-1][1]
        elif text:
            spans.append((text, tone))
    return spans


def fit(line: Line, width: int, *, right: bool = False, cut: Cut = "end") -> Line:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    whole = "".join([text for text, _ in line])
    if not whole.isprintable():
        return fit([(printable(text), tone) for text, tone in line], width, right=right, cut=cut)
    spare = width - (len(whole) if whole.isascii() else cell_len(whole))
    if spare >= 0:
        return [(" " * spare, ""), *line] if right else [*line, (" " * spare, "")]
    if width <= 0:
        return []
    kept_end = (width - 1) // 3 if cut == "middle" else 0
    tail = _backwards(_head(_backwards(line), kept_end))
    return [*_head(line, width - 1 - kept_end), ("…", "dim"), *tail]


def left_and_right(left: Line, right: Line, width: int) -> Line:
    """One at each edge. The left one gives way."""
    room = max(0, width - width_of(right))
    return fit(left, room) + fit(right, width - room)


def wrapped(text: str, tone: str, width: int) -> list[Line]:
    return [[(part, tone)] for part in textwrap.wrap(printable(text), max(1, width), break_on_hyphens=False)]


def align_columns(rows: Sequence[Sequence[str]]) -> str:
    """A table in plain text, for a pipe or a ticket."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(set_cell_size, row, widths)).rstrip() + "\n" for row in rows)


def _head(line: Line, width: int) -> Line:
    kept = []
    for text, tone in line:
        size = min(width, cell_len(text))
        kept.append((set_cell_size(text, size), tone))
        width -= size
    return kept


def _backwards(line: Line) -> Line:
    return [(text[::-1], tone) for text, tone in reversed(line)]
