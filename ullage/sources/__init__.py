"""Where snapshots come from: a cluster with its metrics, files, or the demo. All network I/O is here."""
