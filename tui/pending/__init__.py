"""The Pending pane, the pages of a pending workload and of a fix, and `ullage why`."""
