"""Editing one line of text. It stands in for Textual's `Input`, which would need the focus; see `KeyRouter`."""

from textual import events


def apply_key(text: str, event: events.Key) -> str:
    """Return the text after a key: a character is added, and backspace, ctrl+w and ctrl+u delete as in a shell."""
    match event.key:
        case "backspace" | "ctrl+h":
            return text[:-1]
        case "ctrl+u":
            return ""
        case "ctrl+w":
            last_word_start = text.rstrip().rfind(" ") + 1
            return text[:last_word_start]
    if event.is_printable and event.character:
        return text + event.character
    return text
