"""The bottom line of the console: hints for keys, or the filter that is being typed."""

from collections.abc import Sequence

from tui.shell.keys import KeyAction
from widgets.text import Line, left_and_right, width_of

_MAX_FILTER_BADGE = 30
_PROMPT_MARGIN = 28
"""The cells of the filter prompt that are not for the filter's text."""


def _hint(key: str, label: str) -> Line:
    return [(f" {key}", "key"), (f" {label} ", "dim")]


PICKER_HINTS: Line = [
    (" type to narrow  ", "dim"),
    *_hint("↑↓", "move"),
    *_hint("enter", "choose"),
    *_hint("esc", "cancel"),
]
EDITING_HINTS: Line = [*_hint("enter", "keep"), *_hint("esc", "undo"), *_hint("ctrl+u", "clear")]


def key_hints(actions: Sequence[KeyAction], filter_text: str, width: int, *, ascii: bool) -> Line:
    """Return the filter in force, and hints for as many actions as fit. The highest ranks are dropped first."""

    def line_for(shown: Sequence[KeyAction]) -> Line:
        line: Line = [(f" /{filter_text[:_MAX_FILTER_BADGE]} ", "tab")] if filter_text else []
        for action in shown:
            # In ASCII an arrow is drawn as < or >, which are other keys. So name the action's letter instead.
            key = next(symbol for symbol in action.key_symbols if symbol.isascii() or not ascii)
            line += _hint(key, action.label)
        return line

    shown = list(actions)
    while shown and width_of(line_for(shown)) > width:
        shown.remove(max(shown, key=lambda action: action.footer))
    return line_for(shown)


def filter_prompt(text: str, width: int) -> Line:
    """Return the line in which a filter is typed. A long filter shows its end."""
    placeholder = "" if text else "words, !word or label=value"
    visible_text = text[-max(1, width - _PROMPT_MARGIN) :]
    prompt = [(" / ", "key"), (visible_text, ""), ("▏", "accent"), (placeholder, "dim")]
    return left_and_right(prompt, _hint("enter", "keep") + _hint("esc", "clear"), width)
