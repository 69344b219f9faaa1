"""Amounts of resources as a person would choose them and write them in a manifest."""

from collections.abc import Iterator

from ullage.model.quantity import UNIT, format_quantity, parse_quantity, to_base_units
from ullage.model.resources import CPU
from ullage.model.wording import is_in_bytes

_MEBIBYTE = 2**20 * UNIT
_MEBIBYTE_STEPS = ((2**18, 2**14), (2**13, 2**10), (2**10, 128), (128, 16), (0, 1))
"""Pairs of (above this many MiB, use steps of this many MiB)."""
_SMALLEST_CPU_STEP = 10


def round_amounts_below(resource: str, amount: int) -> Iterator[int]:
    """Yield the round amounts below this one, the largest first. Each has about two significant digits."""
    while amount > 1:
        step = _step_below(resource, amount)
        amount = (amount - 1) // step * step
        if amount:
            yield amount


def _step_below(resource: str, amount: int) -> int:
    if is_in_bytes(resource):
        return _MEBIBYTE * next(step for above, step in _MEBIBYTE_STEPS if amount > above * _MEBIBYTE)
    digits = len(str(amount - 1))
    second_digit: int = 10 ** max(0, digits - 2)
    return max(_SMALLEST_CPU_STEP if resource == CPU else UNIT, second_digit)


def manifest_quantity(resource: str, amount: int) -> str:
    """Return the amount as a person would write it: `1.5` rather than `1500m`, and `2Gi` rather than bytes."""
    if not is_in_bytes(resource):
        return str(to_base_units(amount)) if amount > UNIT else format_quantity(int(amount))
    if amount % _MEBIBYTE:
        return format_quantity(int(amount))
    return format_quantity(parse_quantity(f"{amount // _MEBIBYTE}Mi"))
