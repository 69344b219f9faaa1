"""Katalyst's reporter: lint, replay, scores, the search for settings, and applying them."""
