"""Everything that talks to the terminal: the commands and the console."""
