"""The pop-up list in which the user chooses by typing, for example a command, a context or a column."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from widgets.canvas import Canvas
from widgets.columns import Column
from widgets.table import Table, TableContent
from widgets.text import printable

_MIN_LABEL_WIDTH = 12
_MAX_LABEL_WIDTH = 70
_MAX_LABEL_WIDTH_BESIDE_DETAILS = 44


class PickerChoice(NamedTuple):
    """One row of a picker."""

    label: str
    detail: str
    run: Callable[[], object]
    """Called when the row is chosen. Like an action, it may return a page, another picker or a message."""
    key: str = ""
    """The key that does the same, shown as a hint."""
    aliases: str = ""
    """Other words that match this row, separated by spaces."""


class PickerRequest(NamedTuple):
    """A question for the user. An action returns one to open a picker."""

    title: str
    choices: Sequence[PickerChoice]
    from_text: Callable[[str], PickerChoice | None] | None = None
    """Makes a choice from the typed text, when no row matches it."""
    initial_text: str = ""
    typed_first: bool = False
    """Whether the rows are only suggestions, so that the typed text is offered first even when some rows match."""


class Picker(Widget):
    """The pop-up that shows a `PickerRequest`: a line to type in, above the rows that match."""

    def __init__(self, request: PickerRequest) -> None:
        super().__init__()
        self.border_title = Text(printable(request.title))  # Textual would read a plain string as markup.
        self.table: Table[PickerChoice] = Table()
        self.table.header = False
        self.text = ""
        self._request = request
        self._prompt = Canvas(id="prompt")

    def compose(self) -> ComposeResult:
        yield self._prompt
        yield self.table

    def on_mount(self) -> None:
        self.set_text(self._request.initial_text)

    def set_text(self, text: str) -> None:
        """Show the typed text and the rows that match it."""
        self.text = text
        self._prompt.paint(lambda width, _: [[(" › ", "key"), (text, ""), ("▏", "accent")], [("─" * width, "faint")]])
        choices = self._choices_for(text)
        labels = [choice.label for choice in choices]
        notice = "Nothing matches." if self._request.choices else "Type it, then press enter."
        self.table.reset_cursor()
        self.table.show(TableContent(self._columns_for(choices), choices, labels, notice=(notice, "dim")))

    def _choices_for(self, text: str) -> list[PickerChoice]:
        request = self._request
        choices = _matching(request.choices, text.lower())
        if request.from_text and text.strip() and (request.typed_first or not choices):
            typed = request.from_text(text.strip())
            if typed:
                return [typed, *(choice for choice in choices if choice.label != typed.label)]
        return choices

    def _columns_for(self, choices: Sequence[PickerChoice]) -> list[Column[PickerChoice]]:
        longest_label = max((len(choice.label) for choice in (*self._request.choices, *choices)), default=0)
        limit = _MAX_LABEL_WIDTH_BESIDE_DETAILS if any(choice.detail for choice in choices) else _MAX_LABEL_WIDTH
        label_width = max(_MIN_LABEL_WIDTH, min(limit, longest_label))
        key_width = max((len(choice.key) for choice in choices), default=0)
        return [
            Column("", lambda choice: [(choice.label, "")], width=label_width, cut="middle"),
            Column("", lambda choice: [(choice.detail, "dim")], width=8, max_width=80),
            Column("", lambda choice: [(choice.key, "key")], width=key_width, right=True),
        ]


def _matching(choices: Sequence[PickerChoice], text: str) -> list[PickerChoice]:
    """Return the choices that contain every typed word: exact matches first, then labels that start with the text."""

    def matches(choice: PickerChoice) -> bool:
        names = f"{choice.label} {choice.aliases}".lower()
        return all(word in names for word in text.split())

    def rank(choice: PickerChoice) -> int:
        label = choice.label.lower()
        if text.strip() in (label, *choice.aliases.split()):
            return 0
        return 1 if label.startswith(text) else 2

    return sorted(filter(matches, choices), key=rank)
