"""Why a pod waits, what would free it, and what needs attention."""
