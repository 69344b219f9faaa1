"""The What-if pane and the `whatif` command: trying changes on a copy of the cluster."""
