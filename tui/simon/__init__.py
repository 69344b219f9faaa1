"""The Simon pane of the console, and the `ullage simon` commands."""
