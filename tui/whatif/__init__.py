"""The What-if pane's state, and the changes that it offers."""

CANCELLED = "Cancelled. F runs it again."
