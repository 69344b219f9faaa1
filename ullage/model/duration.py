"""Durations as Go writes them."""

import re
from datetime import timedelta
from fractions import Fraction

SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\xb5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNITS |= {"s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_LONGEST = 1000
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|\xb5s|\u03bcs|ms|s|m|h)")


def parse_duration(text: str) -> int:
    """In nanoseconds."""
    body = text[1:] if text.startswith(("+", "-")) else text
    parts = _PART.findall(body) if len(body) <= _LONGEST else []
    size = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in parts)
    if body != "0" and (not parts or "".join(map("".join, parts)) != body or size >= 2**63):
        raise ValueError(
            f"{text[:100]!r} is not a duration such as 30s or 1m30s: it needs a unit, and h is the largest"
        )
    return -size if text.startswith("-") else size


def format_duration(nanoseconds: int) -> str:
    rest, text = abs(nanoseconds), "-" * (nanoseconds < 0)
    for unit in ("h", "m", "s", "ms", "us", "ns"):
        number, rest = divmod(rest, _UNITS[unit])
        text += f"{number}{unit}" if number else ""
    return text or "0s"


def parse_timedelta(text: str) -> timedelta:
    return timedelta(microseconds=parse_duration(text) // 1000)
