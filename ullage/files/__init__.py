"""Reads and writes local files: YAML, JSON and CSV. Input is limited in size, and errors name the file and line."""
