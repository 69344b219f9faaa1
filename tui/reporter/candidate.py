"""The settings being tried, with every step that led to them."""

from collections.abc import Iterable, Mapping

from textual import events

from tui.reporter.fields import FUNCTION_FIELD, PERCENTILE_FIELD, SETTING_FIELDS, SettingField
from tui.shell.line_editing import apply_key
from ullage.katalyst.flag_values import split_resource_list
from ullage.katalyst.settings import AgentSettings
from ullage.model.katalyst import AgentArgument


class CandidateSettings:
    def __init__(self) -> None:
        self._steps: list[Mapping[SettingField, str]] = [{}]
        self.typing: tuple[SettingField, str] | None = None

    @property
    def edits(self) -> Mapping[SettingField, str]:
        """What is being typed counts already."""
        return {**self._steps[-1], **dict(filter(None, [self.typing]))}

    @property
    def changes(self) -> tuple[AgentArgument, ...]:
        return tuple(knob.change(text) for knob, text in self.edits.items())

    @property
    def can_undo(self) -> bool:
        return len(self._steps) > 1

    def text(self, knob: SettingField, current: AgentSettings) -> str:
        return self.edits.get(knob, knob.entry(current).text)

    def set(self, edits: Mapping[SettingField, str], current: AgentSettings) -> None:
        merged = {**self._steps[-1], **edits}
        self._push({knob: text for knob, text in merged.items() if text != knob.entry(current).text})

    def step(self, knob: SettingField, way: int, current: AgentSettings) -> None:
        """A percentile needs its rank, and an average has none."""
        edits = {knob: knob.stepped(self.text(knob, current), way)}
        if knob is FUNCTION_FIELD:
            edits[PERCENTILE_FIELD] = (
                (self.text(PERCENTILE_FIELD, current) or "50") if edits[knob] == "percentile" else ""
            )
        elif knob is PERCENTILE_FIELD:
            edits[FUNCTION_FIELD] = "percentile" if edits[knob] else "average"
        self.set(edits, current)

    def take(self, changes: Iterable[AgentArgument], current: AgentSettings) -> None:
        values = {change.flag: change.value or "" for change in changes}
        texts = {
            knob: split_resource_list(values[knob.flag]).get(knob.key) if knob.key else values[knob.flag]
            for knob in SETTING_FIELDS
            if knob.flag in values
        }
        self.set({knob: text for knob, text in texts.items() if text is not None}, current)

    def press(self, event: events.Key, current: AgentSettings) -> None:
        if self.typing:
            (knob, text), self.typing = self.typing, None
            if event.key == "enter":
                self.set({knob: text}, current)
            elif event.key != "escape":
                self.typing = knob, apply_key(text, event)

    def undo(self) -> None:
        del self._steps[max(1, len(self._steps) - 1) :]

    def reset(self) -> None:
        self._push({})

    def _push(self, edits: Mapping[SettingField, str]) -> None:
        if edits != self._steps[-1]:
            self._steps.append(edits)
