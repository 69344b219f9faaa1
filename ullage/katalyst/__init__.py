"""Katalyst's agent: its flags, and the settings that are in force on a node."""
