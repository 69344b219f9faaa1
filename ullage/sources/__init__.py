"""Where snapshots come from: a live cluster with its metrics, or files. This package reads; it evaluates nothing."""
