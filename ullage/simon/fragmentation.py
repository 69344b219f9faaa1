"""How much idle GPU the typical pods could not use: Weng et al., "Beware of Fragmentation", USENIX ATC 2023."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ullage.scheduling.columns import Column
from ullage.simon.config import TypicalPods
from ullage.simon.task import WHOLE, Ask

Floats = NDArray[np.float64]

CLASSES = ("q1_lack_both", "q2_lack_gpu", "q4_lack_cpu", "xl_satisfied", "xr_lack_cpu", "no_access")
"""Those that are fragments, in the order in which Simon adds them. The rest is `q3_satisfied`."""
_BOTH, _GPU, _CPU, _UNWANTED, _UNWANTED_NO_CPU, _NO_ACCESS = range(len(CLASSES))
_FITS = 1 << 24
"""Added up over devices, the bits above count those that fit, and the bits below sum what is left on the others."""


def typical_pods(asks: Iterable[Ask], settings: TypicalPods) -> list[tuple[Ask, float]]:
    """The commonest shapes, each with its popularity."""
    weights: dict[Ask, float] = defaultdict(float)
    for ask in asks:
        if ask.count or settings.is_involved_cpu_pods:
            heavier = settings.gpu_res_weight > 0 and ask.milli == WHOLE
            weights[Ask(ask.cpu, ask.milli, ask.count, ask.models)] += 1 + heavier * ask.count * settings.gpu_res_weight
    ranked = sorted(weights, key=lambda a: (weights[a], a.cpu, a.milli, a.count, a.models), reverse=True)
    sums = [0.0, *accumulate(weights[ask] for ask in ranked)]
    threshold = settings.pod_popularity_threshold if settings.pod_popularity_threshold > 0 else 60
    step = settings.pod_increase_step if settings.pod_increase_step > 0 else 10
    taken = next((n for n in range(0, len(ranked), step) if sums[n] >= threshold * sums[-1] / 100), len(ranked))
    return [(ask, weights[ask] / sums[-1] / (sums[taken] / sums[-1])) for ask in ranked[:taken]]


class Fragmentation:
    """The sums are made in Simon's order, since FGD's truncated scores can turn on their last bit."""

    def __init__(self, typical: Sequence[tuple[Ask, float]], models: Sequence[str]) -> None:
        self.typical = typical
        asks = [ask for ask, _ in typical]
        self._popularity = np.array([popularity for _, popularity in typical])
        self._cpu = np.array([ask.cpu for ask in asks], dtype=np.int64)
        self._enough = np.array([ask.count * _FITS for ask in asks], dtype=np.int64)
        left = np.arange(WHOLE + 1)[:, None]
        self._devices = np.where(left >= np.array([ask.milli for ask in asks]), _FITS, left)
        # Each pod's class by a node's model, and by whether that has the GPUs and the CPU for it.
        usual, unwanted = [_BOTH, _GPU, _CPU, _GPU], [_UNWANTED_NO_CPU, _UNWANTED] * 2
        rows = [
            [unwanted if not a.milli else usual if a.accepts(m) else [_NO_ACCESS] * 4 for a in asks] for m in models
        ]
        self._classes = np.array(rows, dtype=np.int64).ravel()
        self._offsets = 4 * np.arange(len(models) * len(asks)).reshape(len(models), len(asks))

    def by_class(self, cpu: Column, free: Column, model: Column) -> Floats:
        """A row for each node."""
        devices, nodes = self._devices[free].sum(axis=1), len(cpu)
        standing = 2 * (devices >= self._enough) + (cpu[:, None] >= self._cpu)
        classes = self._classes[self._offsets[model] + standing]
        # Where the pod fits, only the devices too small for it are fragments.
        amounts = np.where((standing == 3) & (classes == _GPU), devices % _FITS, free.sum(axis=1)[:, None])
        cells = classes + len(CLASSES) * np.arange(nodes)[:, None]
        sums = np.bincount(cells.ravel(), (amounts * self._popularity).ravel(), nodes * len(CLASSES))
        return sums.astype(np.float64, copy=False).reshape(nodes, len(CLASSES))

    def __call__(self, cpu: Column, free: Column, model: Column) -> Floats:
        return self.by_class(cpu, free, model).cumsum(axis=1)[:, -1]
