"""The key of the tuning page. The pane lists it in its help, and importing that page would load numpy at start-up."""

from tui.shell.keys import KeyAction

CANCEL_SEARCH = KeyAction("cancel", ("X",), "cancel", "Cancel the search for settings", footer=2, changes_rows=True)
