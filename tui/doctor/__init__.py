"""The `doctor` command, which checks what Ullage can read."""
