"""Amounts as a person would choose and write them."""

from collections.abc import Iterator

from ullage.model.quantity import UNIT, format_quantity, parse_quantity, to_base_units
from ullage.model.resources import CPU
from ullage.model.wording import is_in_bytes

_MEBIBYTE = 2**20 * UNIT
_MEBIBYTE_STEPS = ((2**18, 2**14), (2**13, 2**10), (2**10, 128), (128, 16), (0, 1))
"""Above so many, in steps of so many."""


def round_amounts_below(resource: str, amount: int) -> Iterator[int]:
    """Downwards, with about two significant digits."""
    while amount > 1:
        if is_in_bytes(resource):
            step = _MEBIBYTE * next(size for above, size in _MEBIBYTE_STEPS if amount > above * _MEBIBYTE)
        else:
            step = max(10 if resource == CPU else UNIT, 10 ** max(0, len(str(amount - 1)) - 2))
        if amount := (amount - 1) // step * step:
            yield amount


def manifest_quantity(resource: str, amount: int) -> str:
    """As a person would put it in a manifest."""
    if amount > UNIT and not is_in_bytes(resource):
        return str(to_base_units(amount))
    binary = is_in_bytes(resource) and not amount % _MEBIBYTE
    return format_quantity(parse_quantity(f"{amount // _MEBIBYTE}Mi") if binary else int(amount))
