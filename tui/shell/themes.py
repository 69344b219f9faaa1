"""The colours of the console's three themes. Commands import this for the names, so it does not import Textual."""

from typing import Literal, NamedTuple

ThemeName = Literal["dark", "light", "terminal"]


class Palette(NamedTuple):
    """The colours of one theme."""

    background: str
    text: str
    border: str
    active_border: str
    """The border of the panel that has the cursor."""
    stale_border: str
    """The border of panels whose data is out of date."""
    fork_border: str
    """The border of panels that show a what-if, and not the live cluster."""
    tones: dict[str, str]
    """The Rich style of each tone, such as `dim` or `warn`, that text can have."""


_COLOURLESS_TONES = {"strong": "bold", "light": "not bold", "inverse": "reverse", "total": "bold"}


def _rgb_palette(
    *,
    background: str,
    text: str,
    dim: str,
    faint: str,
    highlight: str,
    accent: str,
    area: str,
    ok: str,
    warn: str,
    bad: str,
    reclaim: str,
) -> Palette:
    """Return a palette made from these colours. `area` fills charts, and `reclaim` marks reclaimable room."""
    tones = _COLOURLESS_TONES | {
        "dim": dim,
        "faint": faint,
        "accent": accent,
        "area": area,
        "key": f"bold {accent}",
        "badge": f"bold {background} on {accent}",
        "tab": f"bold {accent} on {highlight}",
        "cursor": f"on {highlight}",
        "ok": ok,
        "warn": warn,
        "bad": bad,
        "reclaim": reclaim,
    }
    return Palette(
        background, text, border=faint, active_border=accent, stale_border=warn, fork_border=reclaim, tones=tones
    )


PALETTES: dict[ThemeName, Palette] = {
    "dark": _rgb_palette(
        background="#11151c",
        text="#d5dbe5",
        dim="#8590a3",
        faint="#3d4759",
        highlight="#232d3f",
        accent="#62b8f0",
        area="#3f86b8",
        ok="#6fd39b",
        warn="#f0c05a",
        bad="#ff7a7a",
        reclaim="#c49bf5",
    ),
    "light": _rgb_palette(
        background="#fbfaf7",
        text="#22272f",
        dim="#606a79",
        faint="#b9bfc9",
        highlight="#e2eaf4",
        accent="#0b66b0",
        area="#6aa7d8",
        ok="#17733f",
        warn="#935f00",
        bad="#c22727",
        reclaim="#7440b8",
    ),
    # The terminal's own sixteen colours. NO_COLOR uses this theme too, so it highlights with bold and reverse video.
    "terminal": Palette(
        background="ansi_default",
        text="ansi_default",
        border="ansi_bright_black",
        active_border="ansi_cyan",
        stale_border="ansi_yellow",
        fork_border="ansi_magenta",
        tones={
            **_COLOURLESS_TONES,
            "dim": "dim",
            "faint": "dim",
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
