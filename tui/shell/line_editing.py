from textual import events


def apply_key(text: str, event: events.Key) -> str:
    """One line of typing.

    A focused str would get its keys through a queue of its own. Over a slow link, where `/name` and
    Enter arrive at once, some would then reach the wrong place.
    """
    match event.key:
        case "backspace" | "ctrl+h":
            return text[:-1]
        case "ctrl+u":
            return ""
        case "ctrl+w":
            return text[: text.rstrip().rfind(" ") + 1]
    return text + event.character if event.is_printable and event.character else text
