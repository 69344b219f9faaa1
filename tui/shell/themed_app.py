"""What reaches the terminal: which colours, which glyphs, and how much of a crash."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from rich.segment import Segment
from rich.theme import Theme as RichTheme
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme
from textual.worker import WorkerFailed

from tui.settings import UserSettings
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.themes import PALETTES, ThemeName
from widgets.glyphs import in_ascii


class ThemedApp(App[None], inherit_bindings=False):
    def __init__(self, theme: ThemeName | None, settings: UserSettings) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        if not colourless:
            os.environ.pop("NO_COLOR", None)  # Set but empty means colour, which Textual doesn't know.
        super().__init__(ansi_color=colourless or None)
        self.settings = settings
        self.crash: Exception | None = None
        """The bug that ended the app. It is reported once the terminal is restored."""
        self._chosen_theme = "terminal" if colourless else theme
        self._own_filters = [_AsciiOnly()] * settings.ascii

    def apply_theme_for(self, context: str) -> None:
        """The user's choice, else the settings', else what the terminal can show."""
        fitting: ThemeName = "terminal" if self.console.color_system == "standard" else "dark"
        self._use_theme(self._chosen_theme or self.settings.for_context(context).theme or fitting)

    def action_theme(self) -> PickerRequest:
        def choose(name: ThemeName) -> None:
            self._chosen_theme = name
            self._use_theme(name)

        return PickerRequest("Theme", [PickerChoice(name, "", partial(choose, name)) for name in PALETTES])

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._own_filters]

    def _use_theme(self, name: ThemeName) -> None:
        if self.theme == name:
            return
        palette = PALETTES[name]
        self.console.push_theme(RichTheme({f"tone.{tone}": style for tone, style in palette.tones.items()}))
        borders = {
            "quiet": palette.border,
            "active": palette.active_border,
            "stale": palette.stale_border,
            "fork": palette.fork_border,
        }
        variables = {f"{kind}-border": colour for kind, colour in borders.items()}
        base = cast(Theme, self.get_theme({"terminal": "ansi-dark"}.get(name, f"textual-{name}")))
        base = replace(base, name=name, background=palette.background, foreground=palette.text)
        self.register_theme(replace(base, variables=base.variables | variables))
        self.theme = name

    def _handle_exception(self, error: Exception) -> None:
        """Keep the first unhandled exception in `crash`, and let Textual shut down."""
        cause = error.error if isinstance(error, WorkerFailed) else error
        if self.crash is None and isinstance(cause, Exception):
            self.crash = cause
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Shut down without Textual's crash report. That shows every local variable, and one may hold a credential."""
        self.panic()


class _AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(in_ascii(text), style, control) for text, style, control in segments]
