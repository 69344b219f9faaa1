"""Amounts, ages and names as people read them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from difflib import get_close_matches

from ullage.model.limits import LimitUsage, Shortfall
from ullage.model.quantity import UNIT
from ullage.model.resources import CPU, MEMORY, Amounts

_IN_BYTES = re.compile(r"(^|[./_-])(memory|storage)($|/vmi$)|(^|\.)hugepages-")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = ("", "k", "M", "G", "T", "P", "E")
_SPANS = (("d", 86400), ("h", 3600), ("m", 60))


def is_in_bytes(resource: str) -> bool:
    return bool(_IN_BYTES.search(resource)) and not resource.startswith("count/")


def format_amount(resource: str, thousandths: int, digits: int = 3, *, steady: bool = False) -> str:
    """About that many digits, cut and not rounded, so that 39.99 of 40 never reads as full.

    `steady` keeps the trailing zeros of CPU and bytes, which lines a column up.
    """
    size, sign, binary = abs(thousandths), "-" if thousandths < 0 else "", is_in_bytes(resource)
    if 0 < size < UNIT // 10 and not binary:
        return f"{sign}{size}m"
    digits -= bool(sign) and binary  # The sign takes a digit's place, so that the unit is never cut off.
    base, suffixes = (1024, _BINARY) if binary else (1000, _DECIMAL)
    power, below = 0, 1000 if binary else 10_000
    while size >= below * UNIT * base**power and power < len(suffixes) - 1:
        power, below = power + 1, 1000
    whole, hundredths = divmod(size * 100 // (UNIT * base**power), 100)
    decimals = f"{hundredths:02}"[: max(0, digits - len(str(whole)))]
    if not (steady and size and (power or resource == CPU)):
        decimals = decimals.rstrip("0")
    return f"{sign}{whole}{'.' if decimals else ''}{decimals}{suffixes[power]}"


def format_amounts(amounts: Amounts) -> str:
    return ", ".join(f"{name} {format_amount(name, size)}" for name, size in amounts.items())


def format_shortfall(short: Shortfall) -> str:
    wanted, limit = (format_amount(short.resource, size) for size in (short.wanted, short.limit))
    if short.never_fits:
        return f"{short_limit_name(short.resource)} {wanted} is over the whole limit of {limit}"
    return f"{short_limit_name(short.resource)} {format_amount(short.resource, short.short)} short"


def short_resource_name(resource: str) -> str:
    """A name short enough for a narrow column."""
    return {MEMORY: "mem", "ephemeral-storage": "disk"}.get(resource) or resource.rpartition("/")[2]


def short_limit_name(key: str) -> str:
    """The same for a quota's key."""
    if key.startswith("limits."):
        return f"{short_resource_name(key.removeprefix('limits.'))} limits"
    key = key.removeprefix("requests.")
    return f"vm {short_resource_name(key.removesuffix('/vmi'))}" if key.endswith("/vmi") else short_resource_name(key)


def percent(fraction: float) -> str:
    return ">999%" if fraction >= 10 else f"{int(round(fraction * 100, 6))}%"


def format_fullness(fill: LimitUsage) -> str:
    """A limit of zero allows nothing, which 0% would not suggest."""
    return "shut" if fill.is_zero_limit else "?" if fill.share is None else percent(fill.share)


def format_usage(fill: LimitUsage | None) -> str:
    if fill is None:
        return "–"
    return f"{'?' if fill.used is None else format_amount(fill.resource, fill.used)} of {format_amount(fill.resource, fill.limit)}"  # noqa: E501


def format_age(span: timedelta) -> str:
    seconds = max(0, int(span.total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _SPANS if seconds >= 2 * size), f"{seconds}s")


def format_time_since(now: datetime, since: datetime | None, *, at_least: bool = False) -> str:
    return f"{'≥' * at_least}{format_age(now - since)}" if since else "?"


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_some(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if distinct[most:] else "")


def format_restarts(pods: int | None) -> str:
    return "an unknown number of pods" if pods is None else pluralize(pods, "running pod") if pods else "no running pod"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to end a sentence with: the nearest, or all if they are few."""
    spellings = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), spellings, 1, 0.5):
        return f"; did you mean {spellings[close[0]]}?"
    return f"; there are {', '.join(spellings.values())}" if len(spellings) <= 6 else ""
