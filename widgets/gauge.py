"""Bars and sparklines. Each part has its own glyph, so they read without colour."""

from collections.abc import Sequence

from widgets.text import Line

SOLID, HOLLOW, TRACK = "■", "□", "·"
EIGHTHS = " ▁▂▃▄▅▆▇█"


def gauge(width: int, solid: float | None, hollow: float | None = None, tone: str = "accent") -> Line:
    """Two shares of one whole, both from the left, the solid one in front. With neither known there is no track."""
    if solid is None and hollow is None:
        return [("unknown" if width >= 7 else "?", "dim")]
    front = _cells(solid or 0, width)
    back = max(front, _cells(hollow or 0, width))
    return [(SOLID * front, tone), (HOLLOW * (back - front), tone), (TRACK * (width - back), "faint")]


def _cells(share: float, width: int) -> int:
    """Only nothing looks empty, and only everything looks full."""
    if share <= 0 or share >= 1:
        return width if share >= 1 else 0
    return max(1, min(width - 1, round(share * width)))


def sparkline(width: int, shares: Sequence[float | None], tone: str = "accent") -> Line:
    """The latest shares, at the right. None is a gap."""
    bars = (" " if share is None else EIGHTHS[_cells(share, 8) or 1] for share in shares[-width:])
    return [("".join(bars).rjust(width), tone)]
