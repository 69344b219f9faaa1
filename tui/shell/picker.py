"""A list to choose from by typing: commands, contexts, namespaces, columns and labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.widget import Widget

from widgets.canvas import Canvas
from widgets.columns import Column
from widgets.table import Table, TableContent


class PickerChoice(NamedTuple):
    label: str
    detail: str
    run: Callable[[], object]
    key: str = ""
    aliases: str = ""


class PickerRequest(NamedTuple):
    """What an action returns to have a picker opened."""

    title: str
    choices: Sequence[PickerChoice]
    from_text: Callable[[str], PickerChoice | None] | None = None
    """Makes a choice of what was typed, where nothing in the list matches it."""
    initial_text: str = ""
    """Typed already."""
    typed_first: bool = False
    """The list only suggests: what was typed is offered even where some of it matches."""


class Picker(Widget):
    def __init__(self, question: PickerRequest) -> None:
        super().__init__()
        self.border_title = question.title
        self.table: Table[PickerChoice] = Table()
        self.table.header = False
        self.typed = ""
        self._question = question
        self._line = Canvas(id="typed")

    def compose(self) -> ComposeResult:
        yield self._line
        yield self.table

    def on_mount(self) -> None:
        self.type(self._question.initial_text)

    def type(self, text: str) -> None:
        self.typed = text
        self._line.paint(lambda width, _: [[(" › ", "key"), (text, ""), ("▏", "accent")], [("─" * width, "faint")]])
        choices = _matching(self._question.choices, text.lower())
        if text.strip() and (self._question.typed_first or not choices) and self._question.from_text:
            typed = self._question.from_text(text.strip())
            choices = [*filter(None, [typed]), *(one for one in choices if not typed or one.label != typed.label)]
        longest = max((len(choice.label) for choice in (*self._question.choices, *choices)), default=0)
        widest = 44 if any(choice.detail for choice in choices) else 70
        columns: list[Column[PickerChoice]] = [
            Column("", lambda choice: [(choice.label, "")], max(12, min(widest, longest)), cut="middle"),
            Column("", lambda choice: [(choice.detail, "dim")], 8, max_width=80),
            Column("", lambda choice: [(choice.key, "key")], max((len(c.key) for c in choices), default=0), right=True),
        ]
        self.table.reset_cursor()
        notice = "Nothing matches." if self._question.choices else "Type it, then press enter."
        self.table.show(TableContent(columns, choices, [c.label for c in choices], notice=(notice, "dim")))


def _matching(choices: Sequence[PickerChoice], text: str) -> list[PickerChoice]:
    """An exact name first, then names that start with the text, then those that hold each word."""

    def rank(choice: PickerChoice) -> int:
        names = [choice.label.lower(), *choice.aliases.split()]
        return 0 if text.strip() in names else 1 if names[0].startswith(text) else 2

    found = (c for c in choices if all(word in f"{c.label} {c.aliases}".lower() for word in text.split()))
    return sorted(found, key=rank)
