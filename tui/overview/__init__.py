"""The Overview pane and `ullage triage`."""
