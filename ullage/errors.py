class UllageError(Exception):
    """A failure that the user can act on. Its message names the cause and holds no credentials."""
