"""The Reporter pane's state and drawings."""
