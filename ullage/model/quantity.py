"""Kubernetes quantities, held as integer thousandths of the base unit.

The API server rounds every request, limit and capacity up to a thousandth when it stores an object,
so sums of these integers are exact.
"""

import math
import re
from fractions import Fraction
from functools import lru_cache

UNIT = 1000
_LARGEST = (2**63 - 1) * UNIT
_MAX_LENGTH = 100

_SUFFIXES: dict[str, Fraction] = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}
_GRAMMAR = re.compile(r"([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))")


@lru_cache(maxsize=4096, typed=True)
def parse_quantity(quantity: str | int | float) -> int:
    """The quantity in thousandths, rounded away from zero and capped as Kubernetes caps it."""
    text = str(quantity).strip()
    match = _GRAMMAR.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if not match:
        raise ValueError(f"{text[:_MAX_LENGTH]!r} is not a quantity (such as 250m, 2, 1.5Gi or 1e3)")
    sign, digits, exponent, suffix = match.groups()
    if exponent:
        # Beyond these exponents the result is the cap or the least amount, however long the digits are.
        scale = Fraction(10) ** max(-2 * _MAX_LENGTH, min(int(exponent), 2 * _MAX_LENGTH))
    else:
        scale = _SUFFIXES[suffix]
    size = min(math.ceil(Fraction(digits) * scale * UNIT), _LARGEST)
    return -size if sign == "-" else size


def to_base_units(amount: int) -> int | float:
    """Cores, bytes or pieces: an integer wherever the amount is whole."""
    return amount / UNIT if amount % UNIT else amount // UNIT
