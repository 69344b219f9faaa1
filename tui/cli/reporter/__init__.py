"""`ullage reporter`."""
