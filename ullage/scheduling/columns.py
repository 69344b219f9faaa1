"""Arrays with one entry for each node. They are shared freely, so none is ever changed once it has been handed out."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Column = NDArray[np.int64]
Floats = NDArray[np.float64]

LARGEST = 2**61
"""Amounts are cut off here, which in thousandths of a byte is two petabytes, so that sums stay within 64 bits."""


def column(amounts: Iterable[int]) -> Column:
    listed = list(amounts)
    if listed and not -LARGEST <= min(listed) <= max(listed) <= LARGEST:
        listed = list(map(bounded, listed))
    return np.array(listed, dtype=np.int64)


def bounded(amount: int) -> int:
    return amount if -LARGEST < amount < LARGEST else LARGEST if amount > 0 else -LARGEST


def mask(flags: Iterable[object]) -> Mask:
    return np.fromiter(map(bool, flags), dtype=np.bool_)


def positions(nodes: Mask) -> list[int]:
    found: list[int] = nodes.nonzero()[0].tolist()
    return found
