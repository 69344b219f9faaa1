"""Kubernetes quantities, such as `250m` or `1.5Gi`, held as integer thousandths of the base unit.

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
"""One core, one byte or one piece, in thousandths."""
_MAX_AMOUNT = (2**63 - 1) * UNIT
_MAX_LENGTH = 100
_MAX_EXPONENT = 2 * _MAX_LENGTH
"""Beyond this exponent, any digits give the largest amount, or the smallest if the exponent is negative."""

_SCALE_BY_SUFFIX: dict[str, Fraction] = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}
_GRAMMAR = re.compile(r"([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))")

# The suffixes of each notation for writing, smallest first.
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL_SUFFIXES = ("m", "", "k", "M", "G", "T", "P", "E")
_EXPONENT_SUFFIXES = ("e-3", "", "e3", "e6", "e9", "e12", "e15", "e18")

if TYPE_CHECKING:
    Amount = int
else:
    Amount = type("Amount", (ABC,), {})
    """A quantity in thousandths. It is a type of its own so that a recording's decoder can restore its notation."""
    Amount.register(int)


class _NotatedInt(int):
    """An amount whose class records how it was written, so that messages can write it the same way.

    As in Kubernetes, a sum has the notation of its first term that is not zero. A plain int has decimal notation.
    """

    __slots__ = ()

    def __add__(self, other: int) -> int:
        return type(self)(int(self) + int(other)) if self else other

    def __radd__(self, other: int) -> int:
        return type(other)(int(other) + int(self)) if other else self


class _Binary(_NotatedInt):
    """An amount that was written like `2Gi`."""

    __slots__ = ()


class _Exponent(_NotatedInt):
    """An amount that was written like `2e9`."""

    __slots__ = ()


@lru_cache(maxsize=4096, typed=True)
def parse_quantity(quantity: str | int | float) -> int:
    """Return a quantity in thousandths, rounded away from zero and capped as Kubernetes caps it."""
    text = str(quantity).strip()
    match = _GRAMMAR.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if not match:
        raise ValueError(f"{text[:_MAX_LENGTH]!r} is not a quantity (such as 250m, 2, 1.5Gi or 1e3)")
    sign, digits, exponent, suffix = match.groups()
    notation: type[int]
    if exponent:
        scale = Fraction(10) ** max(-_MAX_EXPONENT, min(int(exponent), _MAX_EXPONENT))
        notation = _Exponent
    else:
        scale = _SCALE_BY_SUFFIX[suffix]
        notation = _Binary if suffix.endswith("i") else int
    number = int(digits) if digits.isdecimal() else Fraction(digits)
    amount = min(math.ceil(number * UNIT * scale), _MAX_AMOUNT)
    return notation(-amount if sign == "-" else amount)


def format_quantity(amount: int) -> str:
    """Return an amount as the API server writes it: with the largest suffix that leaves a whole number."""
    if not amount:
        return "0"
    if isinstance(amount, _Binary) and amount % UNIT == 0 and abs(amount) >= 1024 * UNIT:
        return _with_largest_suffix(amount // UNIT, 1024, _BINARY_SUFFIXES)
    if isinstance(amount, _Exponent):
        return _with_largest_suffix(int(amount), 1000, _EXPONENT_SUFFIXES)
    return _with_largest_suffix(int(amount), 1000, _DECIMAL_SUFFIXES)


def _with_largest_suffix(number: int, base: int, suffixes: tuple[str, ...]) -> str:
    power = 0
    while number % base == 0 and power < len(suffixes) - 1:
        number //= base
        power += 1
    return f"{number}{suffixes[power]}"


def to_base_units(amount: int) -> int | float:
    """Return an amount in cores, bytes or pieces. The result is an integer if the amount is whole."""
    return amount / UNIT if amount % UNIT else amount // UNIT
