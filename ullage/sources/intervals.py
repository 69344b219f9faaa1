import random
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Intervals:
    """How often a live cluster is asked, in seconds."""

    watch: float = 20
    """The server is asked to end each watch after about this long, so a longer silence means a dead connection."""
    grace: float = 5
    first_retry: float = 0.5
    longest_retry: float = 10
    recheck: float = 30
    """For a missing CRD or a refused permission."""
    stagger: float = 0.05
    """Between the later kinds' first lists. Two dozen handshakes at once would be felt by the keys and the server."""
    metrics: float = 30

    def metrics_interval(self, pods: int) -> float:
        """A reading costs Prometheus and Ullage in step with the pods, and its rates are over five minutes anyway."""
        return self.metrics * min(max(1, pods / 30_000), 4)

    def backoff(self) -> Iterator[float]:
        """Doubling waits with jitter, so that many consoles don't all return to a recovering server at once."""
        ceiling = self.first_retry
        while True:
            yield random.uniform(ceiling / 2, ceiling)
            ceiling = min(2 * ceiling, self.longest_retry)


DEFAULT_INTERVALS = Intervals()
