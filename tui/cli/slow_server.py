"""Tells the user of a command that it is waiting for the API server, so that it does not seem to hang."""

import threading
import time

from tui.cli.output import print_note
from ullage.sources.cluster import Cluster

_PATIENCE_SECONDS = 3
_POLL_SECONDS = 0.5


def note_when_slow(cluster: Cluster) -> None:
    """Print one note as soon as a request has had no answer for a few seconds. It watches from a thread."""

    def watch() -> None:
        while not cluster.is_stopped:
            if cluster.seconds_unanswered() >= _PATIENCE_SECONDS:
                print_note(f"still waiting for the API server at {cluster.address}; press Ctrl+C to give up")
                return
            time.sleep(_POLL_SECONDS)

    threading.Thread(target=watch, name="slow server note", daemon=True).start()
