"""The palettes. Commands import this for the names, so it stays free of Textual."""

from typing import Literal, NamedTuple

ThemeName = Literal["dark", "light", "terminal"]


class Palette(NamedTuple):
    background: str
    text: str
    border: str
    active_border: str
    stale_border: str
    fork_border: str
    tones: dict[str, str]
    """Rich styles."""


def _palette(
    background: str, text: str, dim: str, faint: str, raised: str, accent: str, area: str, signals: str
) -> Palette:
    ok, warn, bad, reclaim = signals.split()
    tones = {
        "dim": dim,
        "faint": faint,
        "strong": "bold",
        "light": "not bold",
        "inverse": "reverse",
        "total": "bold",
        "accent": accent,
        "area": area,
        "key": f"bold {accent}",
        "badge": f"bold {background} on {accent}",
        "tab": f"bold {accent} on {raised}",
        "cursor": f"on {raised}",
        "ok": ok,
        "warn": warn,
        "bad": bad,
        "reclaim": reclaim,
    }
    return Palette(background, text, faint, accent, warn, reclaim, tones)


PALETTES: dict[ThemeName, Palette] = {
    "dark": _palette(
        background="#11151c",
        text="#d5dbe5",
        dim="#8590a3",
        faint="#3d4759",
        raised="#232d3f",
        accent="#62b8f0",
        area="#3f86b8",
        signals="#6fd39b #f0c05a #ff7a7a #c49bf5",
    ),
    "light": _palette(
        background="#fbfaf7",
        text="#22272f",
        dim="#606a79",
        faint="#b9bfc9",
        raised="#e2eaf4",
        accent="#0b66b0",
        area="#6aa7d8",
        signals="#17733f #935f00 #c22727 #7440b8",
    ),
    # The terminal's own sixteen colours. It is also what NO_COLOR starts from, so it marks by weight and reversal.
    "terminal": Palette(
        "ansi_default",
        "ansi_default",
        "ansi_bright_black",
        "ansi_cyan",
        "ansi_yellow",
        "ansi_magenta",
        {
            "dim": "dim",
            "faint": "dim",
            "strong": "bold",
            "light": "not bold",
            "inverse": "reverse",
            "total": "bold",
            "accent": "cyan",
            "area": "cyan",
            "key": "bold cyan",
            "badge": "bold reverse cyan",
            "tab": "bold reverse",
            "cursor": "reverse not dim default",
            "ok": "green",
            "warn": "yellow",
            "bad": "bold red",
            "reclaim": "magenta",
        },
    ),
}
