"""The Nodes pane, the page of a node, and `ullage nodes`."""
