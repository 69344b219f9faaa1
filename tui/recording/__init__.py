"""Recording and replay: the console's keys for them, and the `record` command."""
