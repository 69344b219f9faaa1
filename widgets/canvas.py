from collections.abc import Callable
from itertools import zip_longest

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from widgets.text import Line, fit

Drawing = Callable[[int, int], list[Line]]
"""Gives the lines for a width and a height."""


class Canvas(Widget):
    """Draws lines, and sends the terminal only those that changed.

    A tone is looked up as the style `tone.NAME` of the app's console.
    """

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawing: Drawing = lambda width, height: []
        self._lines: list[Line] = []
        self._drawn_at: Size | None = None
        self._tones: dict[str, Style] = {}

    def draw(self, width: int, height: int) -> list[Line]:
        return self._drawing(width, height)

    def paint(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.redraw()

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height):
            self._drawn_at = None
            return  # Hidden. Its lines are kept, so that it comes back at once.
        self._drawn_at = self.size
        before, self._lines = self._lines, self.draw(width, height)[:height]
        changed = [y for y, (old, new) in enumerate(zip_longest(before, self._lines)) if old != new]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def on_resize(self) -> None:
        if self.size != self._drawn_at:
            self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._tones.clear()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        line = fit(self._lines[y] if y < len(self._lines) else [], width)
        return Strip([Segment(text, self._style(tones)) for text, tones in line if text], width)

    def tone_style(self, tones: str) -> Style:
        return sum((self.app.console.get_style(f"tone.{tone}") for tone in tones.split()), Style())

    def _style(self, tones: str) -> Style:
        if tones not in self._tones:
            self._tones[tones] = self.rich_style + self.tone_style(tones)
        return self._tones[tones]
