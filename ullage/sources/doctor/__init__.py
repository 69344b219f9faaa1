"""The checks of `ullage doctor`: what a source can provide, and what the user loses where it can't."""
