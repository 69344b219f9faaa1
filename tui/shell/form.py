"""Settings as rows of a list: each is typed or picked, and checked at every key."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from textual import events

from tui.shell.filtering import RowFilter
from tui.shell.line_editing import apply_key
from tui.shell.panels import Listing
from tui.shell.picker import PickerChoice, PickerRequest
from widgets.columns import Column
from widgets.text import Line


class FormField(NamedTuple):
    label: str
    help: str
    parse: Callable[[str], Any] = str
    """Raises ValueError, saying what is wrong."""
    choices: Sequence[str] = ()
    suggestions: Callable[[], Sequence[str]] | None = None
    """To pick from, while anything else may be typed too."""


class Form:
    def __init__(self, changed: Callable[[FormField], None]) -> None:
        self.texts: dict[FormField, str] = {}
        self.editing: FormField | None = None
        self._before, self._changed = "", changed

    def value(self, field: FormField) -> Any:
        return field.parse(self.texts.get(field, "").strip())

    def error(self, field: FormField) -> str:
        try:
            self.value(field)
        except ValueError as error:
            return str(error)
        return ""

    def edit(self, field: FormField) -> PickerRequest | None:
        def choice(text: str) -> PickerChoice:
            return PickerChoice(text or "none", "", partial(self._set, field, text))

        if field.choices:
            return PickerRequest(field.label, list(map(choice, field.choices)))
        if field.suggestions:
            return PickerRequest(
                f"{field.label}: pick one, or type a path", list(map(choice, field.suggestions())), choice
            )
        self.editing, self._before = field, self.texts.get(field, "")
        return None

    def press(self, field: FormField, event: events.Key) -> None:
        if event.key == "escape":
            self.editing, self.texts[field] = None, self._before
        elif event.key == "enter":
            self.editing = None
            self._changed(field)
        else:
            self.texts[field] = apply_key(self.texts.get(field, ""), event)

    def listing(self, fields: Sequence[FormField], keep: RowFilter) -> Listing[FormField]:
        texts, typing, problems = dict(self.texts), self.editing, {field: self.error(field) for field in fields}

        def text(field: FormField) -> Callable[[int], Line]:
            whole, cursor = texts.get(field, ""), [("▏", "accent")] * (field == typing)
            tone = "bad" if problems[field] else "accent"
            # The end of a path, or of what is being typed, says most.
            return lambda width: [(whole if len(whole) < width else f"…{whole[2 - width :]}", tone), *cursor]

        def remark(field: FormField) -> Line:
            return [(f"✖ {problems[field]}", "bad")] if problems[field] else [(field.help, "dim")]

        columns: list[Column[FormField]] = [
            Column("setting", lambda field: [(field.label, "")], max(len(field.label) for field in fields)),
            Column("value", text, 16, 22),
            Column("", remark, 34, 90),
        ]
        return Listing(columns, [field for field in fields if keep(field.label, {})], lambda field: field.label)

    def _set(self, field: FormField, text: str) -> None:
        self.texts[field] = text
        self._changed(field)


def number_parser(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        raise ValueError(f"a {'whole ' * (kind is int)}number from {least:,} to {most:,}")

    return read


def yes_no_field(label: str, help: str) -> FormField:
    return FormField(label, help, "yes".__eq__, ("yes", "no"))
