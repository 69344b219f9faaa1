"""How much idle GPU the typical pods could not use: Weng et al., "Beware of Fragmentation", USENIX ATC 2023."""

import operator
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, reduce
from itertools import accumulate

from ullage.simon.config import TypicalPodsConfig
from ullage.simon.node_state import GpuNodeState
from ullage.simon.task import MILLI_PER_GPU, GpuRequest

FRAGMENT_CLASSES = ("q1_lack_both", "q2_lack_gpu", "q4_lack_cpu", "xl_satisfied", "xr_lack_cpu", "no_access")
"""Those that are fragments, in the order in which Simon adds them. The rest is `q3_satisfied`."""
_BOTH, _GPU, _CPU, _UNWANTED, _UNWANTED_NO_CPU, _NO_ACCESS = range(len(FRAGMENT_CLASSES))
_STATES_REMEMBERED = 1 << 16


def typical_pods(asks: Iterable[GpuRequest], settings: TypicalPodsConfig) -> list[tuple[GpuRequest, float]]:
    """The commonest shapes, each with its popularity."""
    weights: dict[GpuRequest, float] = defaultdict(float)
    for ask in asks:
        if ask.count or settings.is_involved_cpu_pods:
            heavier = settings.gpu_res_weight > 0 and ask.milli == MILLI_PER_GPU
            weights[GpuRequest(ask.cpu, ask.milli, ask.count, ask.models)] += (
                1 + heavier * ask.count * settings.gpu_res_weight
            )
    ranked = sorted(weights, key=lambda a: (weights[a], a.cpu, a.milli, a.count, a.models), reverse=True)
    sums = [0.0, *accumulate(weights[ask] for ask in ranked)]
    threshold = settings.pod_popularity_threshold if settings.pod_popularity_threshold > 0 else 60
    step = settings.pod_increase_step if settings.pod_increase_step > 0 else 10
    taken = next((n for n in range(0, len(ranked), step) if sums[n] >= threshold * sums[-1] / 100), len(ranked))
    return [(ask, weights[ask] / sums[-1] / (sums[taken] / sums[-1])) for ask in ranked[:taken]]


class Fragmentation:
    """The sums are made in Simon's order, since FGD's truncated scores can turn on their last bit."""

    def __init__(self, typical: Sequence[tuple[GpuRequest, float]]) -> None:
        self.typical = typical
        self._cpus = sorted({ask.cpu for ask, _ in typical})
        self._pods = cache(lambda model: [(a.cpu, a.milli, a.count, a.accepts(model), share) for a, share in typical])
        self._measured = lru_cache(_STATES_REMEMBERED)(self._measure)

    def __call__(self, cpu: int, free: Sequence[int], model: str) -> float:
        return self._measured(bisect_right(self._cpus, cpu), tuple(sorted(free)), model)[0]

    def by_class(self, room: GpuNodeState) -> Sequence[float]:
        return self._measured(bisect_right(self._cpus, room.cpu), tuple(sorted(room.free)), room.model)[1]

    def _measure(self, cpu_rank: int, free: tuple[int, ...], model: str) -> tuple[float, list[float]]:
        """CPU matters only by which of the pods it is enough for, so many states share an answer."""
        sums, cpu = [0.0] * len(FRAGMENT_CLASSES), self._cpus[cpu_rank - 1] if cpu_rank else -1
        smallest, idle = list(accumulate(free, initial=0)), sum(free)
        for wanted_cpu, milli, count, accepts, popularity in self._pods(model) if idle else ():
            if not milli:
                sums[_UNWANTED if cpu >= wanted_cpu else _UNWANTED_NO_CPU] += popularity * idle
            elif not accepts:
                sums[_NO_ACCESS] += popularity * idle
            elif len(free) - (too_small := bisect_left(free, milli)) < count:
                sums[_GPU if cpu >= wanted_cpu else _BOTH] += popularity * idle
            elif cpu >= wanted_cpu:
                sums[_GPU] += popularity * smallest[too_small]
            else:
                sums[_CPU] += popularity * idle
        return reduce(operator.add, sums), sums  # `sum` corrects its rounding, as Simon does not.
