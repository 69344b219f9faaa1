"""Tools for working on Ullage. They are not installed with it."""
