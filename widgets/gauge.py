"""Gauges and sparklines. Each part has its own character, so that they can be read without colour."""

from collections.abc import Sequence

from widgets.text import Line

SOLID = "■"
HOLLOW = "□"
TRACK = "·"
EIGHTHS = " ▁▂▃▄▅▆▇█"
"""Bars from zero to eight eighths of a cell high."""


def gauge(width: int, solid: float | None, hollow: float | None = None, tone: str = "accent") -> Line:
    """Return a bar of two shares from 0 to 1, such as used and requested. Both start at the left, solid in front."""
    if solid is None and hollow is None:
        return [("unknown" if width >= len("unknown") else "?", "dim")]
    solid_end = _filled_steps(solid or 0, width)
    hollow_end = max(solid_end, _filled_steps(hollow or 0, width))
    return [
        (SOLID * solid_end, tone),
        (HOLLOW * (hollow_end - solid_end), tone),
        (TRACK * (width - hollow_end), "faint"),
    ]


def sparkline(width: int, shares: Sequence[float | None], tone: str = "accent") -> Line:
    """Return a bar for each of the last shares, with the latest at the right. None leaves a blank."""
    bars = (" " if share is None else EIGHTHS[max(1, _filled_steps(share, 8))] for share in shares[-width:])
    return [("".join(bars).rjust(width), tone)]


def _filled_steps(share: float, steps: int) -> int:
    """Return how many of the steps a share fills. Rounding never makes a share look empty or full when it is not."""
    if share <= 0:
        return 0
    if share >= 1:
        return steps
    return max(1, min(steps - 1, round(share * steps)))
