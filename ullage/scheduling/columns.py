"""Arrays with one entry for each node. They are shared freely, so none is ever changed once it has been handed out."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Column = NDArray[np.int64]
Floats = NDArray[np.float64]

MAX_AMOUNT = 2**61
"""Amounts are cut off here, which in thousandths of a byte is two petabytes, so that sums stay within 64 bits."""


def column(amounts: Iterable[int]) -> Column:
    listed = list(amounts)
    if listed and not -MAX_AMOUNT <= min(listed) <= max(listed) <= MAX_AMOUNT:
        listed = list(map(clamp, listed))
    return np.array(listed, dtype=np.int64)


def clamp(amount: int) -> int:
    return amount if -MAX_AMOUNT < amount < MAX_AMOUNT else MAX_AMOUNT if amount > 0 else -MAX_AMOUNT


def mask(flags: Iterable[object]) -> Mask:
    return np.fromiter(map(bool, flags), dtype=np.bool_)


def positions(nodes: Mask) -> list[int]:
    found: list[int] = nodes.nonzero()[0].tolist()
    return found
