"""Resource names, and arithmetic on lists of amounts."""

from collections.abc import Iterable, Mapping

from ullage.model.quantity import UNIT, Amount

Amounts = Mapping[str, Amount]
"""Resource name to thousandths of its base unit."""

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
MEASURED_RESOURCES = (CPU, MEMORY)
"""Those whose usage is known, and that can be reclaimed."""

# Offline pods ask for these instead of cpu and memory. The CPU ones count millicores as whole pieces.
KATALYST_CPU = "resource.katalyst.kubewharf.io/reclaimed_millicpu"
KATALYST_MEMORY = "resource.katalyst.kubewharf.io/reclaimed_memory"
CAELUS_CPU = "mixer.kubernetes.io/ext-cpu"
CAELUS_MEMORY = "mixer.kubernetes.io/ext-memory"
KATALYST_RESOURCES = frozenset({KATALYST_CPU, KATALYST_MEMORY})
RECLAIMED_RESOURCES = KATALYST_RESOURCES | frozenset({CAELUS_CPU, CAELUS_MEMORY})


def total(lists: Iterable[Amounts]) -> dict[str, int]:
    sums: dict[str, int] = {}
    for amounts in lists:
        for resource, amount in amounts.items():
            sums[resource] = sums.get(resource, 0) + amount
    return sums


def subtract(amounts: Amounts, taken: Amounts) -> dict[str, int]:
    """Never below zero."""
    return {name: max(0, amount - taken[name]) if name in taken else amount for name, amount in amounts.items()}


class RunningTotal:
    """A sum that terms join and leave. A resource that no term has is left out, not zero."""

    def __init__(self) -> None:
        self._sums: dict[str, int] = {}
        self._terms: dict[str, int] = {}

    def add(self, amounts: Amounts, sign: int = 1) -> None:
        for name, amount in amounts.items():
            self._sums[name] = self._sums.get(name, 0) + (amount if sign > 0 else -amount)
            self._terms[name] = self._terms.get(name, 0) + sign

    def amounts(self) -> dict[str, int]:
        return {name: amount for name, amount in self._sums.items() if self._terms[name]}


def max_amounts(lists: Iterable[Amounts]) -> dict[str, int]:
    peaks: dict[str, int] = {}
    for amounts in lists:
        for resource, amount in amounts.items():
            peaks[resource] = max(peaks.get(resource, amount), amount)
    return peaks


def round_like_scheduler(amounts: Amounts) -> dict[str, int]:
    """The scheduler counts CPU in millicores and all else in whole units, rounded up."""
    return {name: amount if name == CPU else -(-amount // UNIT) * UNIT for name, amount in amounts.items()}


def share(part: int, whole: int) -> float:
    """How full something is. Any amount of nothing is infinitely much; none of nothing is empty."""
    if whole > 0:
        return part / whole
    return float("inf") if part > 0 else 0.0


def is_gpu(resource: str) -> bool:
    vendor, _, device = resource.partition("/")
    return device == "gpu" or vendor.startswith("gpu.")


def in_reading_order(resources: Iterable[str]) -> list[str]:
    """CPU, memory, pod slots, GPUs, then the rest by name."""
    first = {CPU: 0, MEMORY: 1, PODS: 2}
    return sorted(resources, key=lambda name: (first.get(name, 3 if is_gpu(name) else 4), name))
