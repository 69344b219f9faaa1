"""The changes to the Katalyst agent's settings that the user is trying out in the Reporter pane."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from textual import events

from tui.reporter.fields import FUNCTION_FIELD, PERCENTILE_FIELD, SETTING_FIELDS, SettingField
from tui.shell.line_editing import apply_key
from ullage.katalyst.flag_values import split_resource_list
from ullage.katalyst.settings import AgentSettings
from ullage.model.katalyst import AgentArgument

_DEFAULT_PERCENTILE = "50"


class TypedValue(NamedTuple):
    """The text that the user has typed into a field, but has not yet confirmed with Enter."""

    field: SettingField
    text: str


class CandidateSettings:
    """The user's edits to the settings, with a history for undo.

    The methods take `current`, the settings that the agent really has. An edit that equals those is dropped.
    """

    def __init__(self) -> None:
        self._history: list[Mapping[SettingField, str]] = [{}]
        self.typing: TypedValue | None = None

    @property
    def edits(self) -> Mapping[SettingField, str]:
        """The text of each edited field. It includes what is being typed, so that the chart follows each key."""
        edits = dict(self._history[-1])
        if typing := self.typing:
            edits[typing.field] = typing.text
        return edits

    @property
    def changes(self) -> tuple[AgentArgument, ...]:
        """The edits as arguments for the agent."""
        return tuple(field.as_change(text) for field, text in self.edits.items())

    @property
    def can_undo(self) -> bool:
        return len(self._history) > 1

    def text(self, field: SettingField, current: AgentSettings) -> str:
        """Return the field's edited value, or else its current one."""
        return self.edits.get(field, field.entry(current).text)

    def step(self, field: SettingField, direction: int, current: AgentSettings) -> None:
        """Move a field to its next preset: up if `direction` is 1, and down if it is -1."""
        text = field.next_preset(self.text(field, current), direction)
        edits = {field: text}
        # These two fields must agree: "percentile" needs a number, and "average" takes none.
        if field is FUNCTION_FIELD and text == "percentile":
            edits[PERCENTILE_FIELD] = self.text(PERCENTILE_FIELD, current) or _DEFAULT_PERCENTILE
        elif field is FUNCTION_FIELD:
            edits[PERCENTILE_FIELD] = ""
        elif field is PERCENTILE_FIELD:
            edits[FUNCTION_FIELD] = "percentile" if text else "average"
        self._add_edits(edits, current)

    def use_changes(self, changes: Iterable[AgentArgument], current: AgentSettings) -> None:
        """Set the fields to these arguments' values, as one step that can be undone."""
        values = {change.flag: change.value or "" for change in changes}
        edits = {}
        for field in SETTING_FIELDS:
            text = values.get(field.flag)
            if text is not None and field.resource:
                text = split_resource_list(text).get(field.resource)
            if text is not None:
                edits[field] = text
        self._add_edits(edits, current)

    def start_typing(self, field: SettingField, current: AgentSettings) -> None:
        self.typing = TypedValue(field, self.text(field, current))

    def type_key(self, event: events.Key, current: AgentSettings) -> None:
        """Apply a key to the field that is being typed in. Enter keeps the text, and Escape drops it."""
        if not self.typing:
            return
        field, text = self.typing
        if event.key == "enter":
            self._add_edits({field: text}, current)
            self.typing = None
        elif event.key == "escape":
            self.typing = None
        else:
            self.typing = TypedValue(field, apply_key(text, event))

    def undo(self) -> None:
        if self.can_undo:
            self._history.pop()

    def reset(self) -> None:
        """Drop every edit, as one step that can be undone."""
        self._push({})

    def _add_edits(self, edits: Mapping[SettingField, str], current: AgentSettings) -> None:
        merged = {**self._history[-1], **edits}
        self._push({field: text for field, text in merged.items() if text != field.entry(current).text})

    def _push(self, edits: Mapping[SettingField, str]) -> None:
        if edits != self._history[-1]:
            self._history.append(edits)
