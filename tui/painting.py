"""A palette, and ASCII, in Textual's terms."""

from dataclasses import replace
from typing import cast

from rich.segment import Segment
from rich.theme import Theme as RichTheme
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from tui.themes import PALETTES, ThemeName
from widgets.glyphs import in_ascii


def use_theme(app: App[None], name: ThemeName) -> None:
    if app.theme == name:
        return
    palette = PALETTES[name]
    app.console.push_theme(RichTheme({f"tone.{tone}": style for tone, style in palette.tones.items()}))
    borders = {
        "quiet": palette.border,
        "active": palette.active_border,
        "stale": palette.stale_border,
        "fork": palette.fork_border,
    }
    variables = {f"{kind}-border": colour for kind, colour in borders.items()}
    base = cast(Theme, app.get_theme({"terminal": "ansi-dark"}.get(name, f"textual-{name}")))
    base = replace(base, name=name, background=palette.background, foreground=palette.text)
    app.register_theme(replace(base, variables=base.variables | variables))
    app.theme = name


class AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(in_ascii(text), style, control) for text, style, control in segments]
