"""The panes, and the pages that open from them."""

from importlib import import_module

from tui.view import View


def open_view(name: str) -> View:
    """Each is imported when first shown, since together they need most of the library."""
    view: View = getattr(import_module(f"{__name__}.{name}"), name.title())()
    return view
