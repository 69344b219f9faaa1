"""What release f73a775 promised to its users, and every later release must keep.

These tests use the old names on purpose, and their data files were written by that release. If one fails, change the
product and not the test. Adding a command, a flag, a key or an attribute breaks nothing here.
"""
