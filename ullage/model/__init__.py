"""Quantities, selectors, slim records and the snapshot that holds them."""
