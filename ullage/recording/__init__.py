"""Recordings: what Ullage saw, saved to a file and played back as a source."""
