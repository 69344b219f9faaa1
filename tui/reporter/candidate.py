"""The settings being tried, with every step that led to them."""

from collections.abc import Iterable, Mapping

from textual import events

from tui.reporter.knobs import FUNCTION, KNOBS, RANK, Knob
from tui.typing_line import edited
from ullage.katalyst.settings import Settings
from ullage.katalyst.syntax import written_resources
from ullage.model.katalyst import Argument


class Candidate:
    def __init__(self) -> None:
        self._steps: list[Mapping[Knob, str]] = [{}]
        self.typing: tuple[Knob, str] | None = None

    @property
    def edits(self) -> Mapping[Knob, str]:
        """What is being typed counts already."""
        return {**self._steps[-1], **dict(filter(None, [self.typing]))}

    @property
    def changes(self) -> tuple[Argument, ...]:
        return tuple(knob.change(text) for knob, text in self.edits.items())

    @property
    def can_undo(self) -> bool:
        return len(self._steps) > 1

    def text(self, knob: Knob, current: Settings) -> str:
        return self.edits.get(knob, knob.entry(current).text)

    def set(self, edits: Mapping[Knob, str], current: Settings) -> None:
        merged = {**self._steps[-1], **edits}
        self._push({knob: text for knob, text in merged.items() if text != knob.entry(current).text})

    def step(self, knob: Knob, way: int, current: Settings) -> None:
        """A percentile needs its rank, and an average has none."""
        edits = {knob: knob.stepped(self.text(knob, current), way)}
        if knob is FUNCTION:
            edits[RANK] = (self.text(RANK, current) or "50") if edits[knob] == "percentile" else ""
        elif knob is RANK:
            edits[FUNCTION] = "percentile" if edits[knob] else "average"
        self.set(edits, current)

    def take(self, changes: Iterable[Argument], current: Settings) -> None:
        values = {change.flag: change.value or "" for change in changes}
        texts = {
            knob: written_resources(values[knob.flag]).get(knob.key) if knob.key else values[knob.flag]
            for knob in KNOBS
            if knob.flag in values
        }
        self.set({knob: text for knob, text in texts.items() if text is not None}, current)

    def press(self, event: events.Key, current: Settings) -> None:
        if self.typing:
            (knob, text), self.typing = self.typing, None
            if event.key == "enter":
                self.set({knob: text}, current)
            elif event.key != "escape":
                self.typing = knob, edited(text, event)

    def undo(self) -> None:
        del self._steps[max(1, len(self._steps) - 1) :]

    def reset(self) -> None:
        self._push({})

    def _push(self, edits: Mapping[Knob, str]) -> None:
        if edits != self._steps[-1]:
            self._steps.append(edits)
