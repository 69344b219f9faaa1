"""The table of pods that several pages show, and the page of a pod."""
