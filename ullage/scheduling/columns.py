"""NumPy arrays with one entry for each node, in the order of the `NodeTable`.

The engine shares these arrays freely, so never change one after it has been handed out.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
"""A set of nodes: true for each node that is in the set."""
Column = NDArray[np.int64]
"""A whole number for each node, or a list of node positions."""
Floats = NDArray[np.float64]

MAX_AMOUNT = 2**61
"""Larger amounts are clamped to this, so that sums fit in 64 bits. In thousandths of a byte it is two petabytes."""


def column(amounts: Iterable[int]) -> Column:
    """Return the amounts as an array, each clamped to `MAX_AMOUNT`."""
    values = list(amounts)
    if values and (min(values) < -MAX_AMOUNT or max(values) > MAX_AMOUNT):
        values = [clamp(value) for value in values]
    return np.array(values, dtype=np.int64)


def clamp(amount: int) -> int:
    """Return the amount, limited to the range from `-MAX_AMOUNT` to `MAX_AMOUNT`."""
    if amount > MAX_AMOUNT:
        return MAX_AMOUNT
    if amount < -MAX_AMOUNT:
        return -MAX_AMOUNT
    return amount


def mask(flags: Iterable[object]) -> Mask:
    """Return the truth value of each flag, as an array."""
    return np.fromiter(map(bool, flags), dtype=np.bool_)


def positions(nodes: Mask) -> list[int]:
    """Return the position of each node that is in the mask."""
    indexes: list[int] = nodes.nonzero()[0].tolist()
    return indexes
