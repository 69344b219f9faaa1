"""The frame of the console: the app, its keys, panels and background tasks. It imports no feature."""
