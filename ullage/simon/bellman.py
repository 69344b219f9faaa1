"""Simon's "bellman" measure of fragmentation. It appears in Simon's log, and affects no placement."""

from bisect import bisect_left

from ullage.simon.fragmentation import WeightedRequests
from ullage.simon.node_state import GpuNodeState

_ALMOST_CERTAIN = 0.999


class BellmanFragmentation:
    """Measures the GPU that a node is expected to have idle, once random typical pods have come until one fails to fit.

    As in Simon, unlikely sequences of pods count as zero, and a state's first value is kept however it was reached.
    So the values depend a little on the order in which nodes are measured.
    """

    def __init__(self, typical: WeightedRequests) -> None:
        self._typical = typical
        self._known: dict[tuple[int, tuple[int, ...], str], float] = {}

    def __call__(self, state: GpuNodeState) -> float:
        """Return the node's value, in thousandths of a GPU."""
        return self._measure(state.cpu, tuple(sorted(filter(None, state.free))), state.model, likelihood=1.0)

    def _measure(self, cpu: int, free: tuple[int, ...], model: str, likelihood: float) -> float:
        """Measure a node whose GPUs have `free` left, in ascending order and without the full ones."""
        known = self._known.get((cpu, free, model))
        if known is not None:
            return known
        idle = sum(free)
        if idle * likelihood < 1:
            return 0.0
        if self._share_that_cannot_use(cpu, free, model) >= _ALMOST_CERTAIN:
            expected = float(idle)
        else:
            expected = 0.0
            for request, popularity in self._typical:
                # Simon does not look at the GPU model in this step.
                left = _after_placing(free, request.milli, request.count) if request.cpu <= cpu else None
                if left is None:
                    expected += idle * popularity
                else:
                    expected += self._measure(cpu - request.cpu, left, model, likelihood * popularity) * popularity
        self._known[cpu, free, model] = expected
        return expected

    def _share_that_cannot_use(self, cpu: int, free: tuple[int, ...], model: str) -> float:
        """Return the total popularity of the typical pods that want no GPU, or do not fit on the node."""
        share = 0.0
        for request, popularity in self._typical:
            has_gpus = request.milli and len(free) - bisect_left(free, request.milli) >= max(1, request.count)
            if not (has_gpus and request.cpu <= cpu and request.accepts(model)):
                share += popularity
        return share


def _after_placing(free: tuple[int, ...], milli: int, count: int) -> tuple[int, ...] | None:
    """Return what is left when a pod takes the fullest GPUs that fit it, or None if too few do."""
    if not milli or not count:
        return free
    first = bisect_left(free, milli)
    end = first + count
    if end > len(free):
        return None
    remainders = [amount - milli for amount in free[first:end] if amount > milli]
    return tuple(sorted([*free[:first], *remainders, *free[end:]]))
