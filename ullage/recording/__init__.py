"""What Ullage sees, saved to a file and played back as a source."""
