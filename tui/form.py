"""Settings as rows of a list: each is typed or picked, and checked at every key."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from textual import events

from tui.filtering import Keep
from tui.panels import Listing
from tui.picker import Choice, Choose
from tui.typing_line import edited
from widgets.columns import Column
from widgets.text import Line


class Field(NamedTuple):
    label: str
    help: str
    read: Callable[[str], Any] = str
    """Raises ValueError, saying what is wrong."""
    choices: Sequence[str] = ()
    suggestions: Callable[[], Sequence[str]] | None = None
    """To pick from, while anything else may be typed too."""


class Form:
    def __init__(self, changed: Callable[[Field], None]) -> None:
        self.texts: dict[Field, str] = {}
        self.typing: Field | None = None
        self._before, self._changed = "", changed

    def value(self, field: Field) -> Any:
        return field.read(self.texts.get(field, "").strip())

    def problem(self, field: Field) -> str:
        try:
            self.value(field)
        except ValueError as error:
            return str(error)
        return ""

    def edit(self, field: Field) -> Choose | None:
        def choice(text: str) -> Choice:
            return Choice(text or "none", "", partial(self._set, field, text))

        if field.choices:
            return Choose(field.label, list(map(choice, field.choices)))
        if field.suggestions:
            return Choose(f"{field.label}: pick one, or type a path", list(map(choice, field.suggestions())), choice)
        self.typing, self._before = field, self.texts.get(field, "")
        return None

    def press(self, field: Field, event: events.Key) -> None:
        if event.key == "escape":
            self.typing, self.texts[field] = None, self._before
        elif event.key == "enter":
            self.typing = None
            self._changed(field)
        else:
            self.texts[field] = edited(self.texts.get(field, ""), event)

    def listing(self, fields: Sequence[Field], keep: Keep) -> Listing[Field]:
        texts, typing, problems = dict(self.texts), self.typing, {field: self.problem(field) for field in fields}

        def text(field: Field) -> Callable[[int], Line]:
            whole, cursor = texts.get(field, ""), [("▏", "accent")] * (field == typing)
            tone = "bad" if problems[field] else "accent"
            # The end of a path, or of what is being typed, says most.
            return lambda width: [(whole if len(whole) < width else f"…{whole[2 - width :]}", tone), *cursor]

        def remark(field: Field) -> Line:
            return [(f"✖ {problems[field]}", "bad")] if problems[field] else [(field.help, "dim")]

        columns: list[Column[Field]] = [
            Column("setting", lambda field: [(field.label, "")], max(len(field.label) for field in fields)),
            Column("value", text, 16, 22),
            Column("", remark, 34, 90),
        ]
        return Listing(columns, [field for field in fields if keep(field.label, {})], lambda field: field.label)

    def _set(self, field: Field, text: str) -> None:
        self.texts[field] = text
        self._changed(field)


def number(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        raise ValueError(f"a {'whole ' * (kind is int)}number from {least:,} to {most:,}")

    return read


def switch(label: str, help: str) -> Field:
    return Field(label, help, "yes".__eq__, ("yes", "no"))
