"""The library behind the console: sources feed a store, and plain functions turn its snapshots into answers."""

__version__ = "0.1.0"
