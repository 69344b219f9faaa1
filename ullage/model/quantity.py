"""Kubernetes quantities, held as integer thousandths of the base unit.

The API server rounds every request, limit and capacity up to a thousandth when it stores an object,
so sums of these integers are exact.
"""

import math
import re
from abc import ABC
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

UNIT = 1000
_LARGEST = (2**63 - 1) * UNIT
_MAX_LENGTH = 100

_SUFFIXES: dict[str, Fraction] = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}
_GRAMMAR = re.compile(r"([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))")

if TYPE_CHECKING:
    Amount = int
else:
    Amount = type("Amount", (ABC,), {})
    """An integer. It is a type of its own so that a recording's decoder can give it its notation back."""
    Amount.register(int)


class _Notated(int):
    """Remembers how it was written. As in Kubernetes, a sum is written like its first summand that isn't zero."""

    __slots__ = ()

    def __add__(self, other: int) -> int:
        return type(self)(int(self) + int(other)) if self else other

    def __radd__(self, other: int) -> int:
        return type(other)(int(other) + int(self)) if other else self


class _Binary(_Notated):
    __slots__ = ()


class _Exponent(_Notated):
    __slots__ = ()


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
    size = min(math.ceil((int(digits) * UNIT if digits.isdecimal() else Fraction(digits) * UNIT) * scale), _LARGEST)
    notation = _Exponent if exponent else _Binary if suffix.endswith("i") else int
    return notation(-size if sign == "-" else size)


def format_quantity(amount: int) -> str:
    """The canonical form, as in the API server's messages: the largest suffix that leaves a whole number."""
    if isinstance(amount, _Binary) and not amount % UNIT and abs(amount) >= 1024 * UNIT:
        number, base, suffixes = amount // UNIT, 1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
    elif isinstance(amount, _Exponent):
        number, base, suffixes = int(amount), 1000, ["e-3", "", *(f"e{power}" for power in range(3, 19, 3))]
    else:
        number, base, suffixes = int(amount), 1000, ["m", "", *"kMGTPE"]
    while number and not number % base and suffixes[1:]:
        number, suffixes = number // base, suffixes[1:]
    return f"{number}{suffixes[0]}" if number else "0"


def to_base_units(amount: int) -> int | float:
    """Cores, bytes or pieces: an integer wherever the amount is whole."""
    return amount / UNIT if amount % UNIT else amount // UNIT
