"""Amounts, ages and names as people read them."""

import re
from collections.abc import Sequence
from datetime import timedelta

from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY

_IN_BYTES = re.compile(r"(^|[./_-])(memory|storage)($|/vmi$)|(^|\.)hugepages-")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = ("", "k", "M", "G", "T", "P", "E")
_SPANS = (("d", 86400), ("h", 3600), ("m", 60))


def amount(resource: str, thousandths: int, digits: int = 3) -> str:
    """About that many digits, cut and not rounded, so that 39.99 of 40 never reads as full."""
    size, sign = abs(thousandths), "-" if thousandths < 0 else ""
    if _IN_BYTES.search(resource) and not resource.startswith("count/"):
        return sign + _scaled(size, 1024, _BINARY, digits, below=1000)
    if 0 < size < UNIT // 10:
        return f"{sign}{size}m"
    return sign + _scaled(size, 1000, _DECIMAL, digits, below=10_000)


def _scaled(size: int, base: int, suffixes: Sequence[str], digits: int, below: int) -> str:
    power = 0
    while size >= below * UNIT * base**power and power < len(suffixes) - 1:
        power += 1
        below = 1000
    whole, hundredths = divmod(size * 100 // (UNIT * base**power), 100)
    decimals = f"{hundredths:02}"[: max(0, digits - len(str(whole)))].rstrip("0")
    return f"{whole}{'.' if decimals else ''}{decimals}{suffixes[power]}"


def resource_name(resource: str) -> str:
    """A name short enough for a narrow column."""
    if resource == MEMORY:
        return "mem"
    if resource == "ephemeral-storage":
        return "disk"
    return resource if resource == CPU else resource.rpartition("/")[2]


def percent(fraction: float) -> str:
    return ">999%" if fraction >= 10 else f"{int(round(fraction * 100, 6))}%"


def age(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _SPANS if seconds >= 2 * size), f"{seconds}s")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
