"""A form shown as a table: each row is a setting that is typed or picked, and is checked at every key."""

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
    """One setting of a form."""

    label: str
    help: str
    parse: Callable[[str], Any] = str
    """Turns the text into the value, or raises ValueError with a message for the user."""
    choices: Sequence[str] = ()
    """The only texts allowed. The user picks one instead of typing."""
    suggestions: Callable[[], Sequence[str]] | None = None
    """Returns paths to pick from. The user may also type another."""


class Form:
    """The text of each field, and which field is being edited."""

    def __init__(self, on_change: Callable[[FormField], None]) -> None:
        """`on_change` is called when the user has finished changing a field."""
        self.texts: dict[FormField, str] = {}
        self.editing: FormField | None = None
        self._text_before_editing = ""
        self._on_change = on_change

    def value(self, field: FormField) -> Any:
        """Return the field's parsed value, or raise ValueError."""
        return field.parse(self.texts.get(field, "").strip())

    def error(self, field: FormField) -> str:
        """Return what is wrong with the field's text, or an empty string."""
        try:
            self.value(field)
        except ValueError as error:
            return str(error)
        return ""

    def edit(self, field: FormField) -> PickerRequest | None:
        """Return a picker for the field if it has choices or suggestions. Otherwise start typing in it."""

        def choice(text: str) -> PickerChoice:
            return PickerChoice(text or "none", "", partial(self._set, field, text))

        if field.choices:
            return PickerRequest(field.label, [choice(text) for text in field.choices])
        if field.suggestions:
            title = f"{field.label}: pick one, or type a path"
            return PickerRequest(title, [choice(path) for path in field.suggestions()], choice)
        self.editing = field
        self._text_before_editing = self.texts.get(field, "")
        return None

    def press(self, field: FormField, event: events.Key) -> None:
        """Apply a key to the field that is being edited. Enter keeps the text, and Escape restores the old one."""
        if event.key == "escape":
            self.editing = None
            self.texts[field] = self._text_before_editing
        elif event.key == "enter":
            self.editing = None
            self._on_change(field)
        else:
            self.texts[field] = apply_key(self.texts.get(field, ""), event)

    def listing(self, fields: Sequence[FormField], row_filter: RowFilter) -> Listing[FormField]:
        """Return these fields as rows of label, text, and either help or an error."""
        # The cells are drawn later and on another thread, so they get their own copy of the state.
        texts = dict(self.texts)
        editing = self.editing
        errors = {field: self.error(field) for field in fields}

        def value_cell(field: FormField, width: int) -> Line:
            text = texts.get(field, "")
            if len(text) >= width:
                text = "…" + text[2 - width :]  # The end of a path, or of what is being typed, says the most.
            line = [(text, "bad" if errors[field] else "accent")]
            if field == editing:
                line.append(("▏", "accent"))
            return line

        def help_cell(field: FormField) -> Line:
            return [(f"✖ {errors[field]}", "bad")] if errors[field] else [(field.help, "dim")]

        columns: list[Column[FormField]] = [
            Column("setting", lambda field: [(field.label, "")], width=max(len(field.label) for field in fields)),
            Column("value", lambda field: partial(value_cell, field), width=16, max_width=22),
            Column("", help_cell, width=34, max_width=90),
        ]
        return Listing(columns, [field for field in fields if row_filter(field.label)], lambda field: field.label)

    def _set(self, field: FormField, text: str) -> None:
        self.texts[field] = text
        self._on_change(field)


def number_parser(number_type: Callable[[str], float], minimum: float, maximum: float) -> Callable[[str], float]:
    """Return a parser for `int` or `float` values within these limits."""
    noun = "whole number" if number_type is int else "number"
    expected = f"a {noun} from {minimum:,} to {maximum:,}"

    def parse(text: str) -> float:
        try:
            value = number_type(text)
        except ValueError:
            raise ValueError(expected) from None
        if not minimum <= value <= maximum:
            raise ValueError(expected)
        return value

    return parse


def yes_no_field(label: str, help: str) -> FormField:
    return FormField(label, help, lambda text: text == "yes", ("yes", "no"))
