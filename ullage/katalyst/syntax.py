"""Flag values as Go reads them. Each reader raises ValueError where the agent would refuse to start."""

import csv
import math
import re
from fractions import Fraction

from ullage.model.quantity import parse_quantity

SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\xb5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNITS |= {"s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_DIGITS = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_PART = re.compile(rf"({_DIGITS})(ns|us|\xb5s|\u03bcs|ms|s|m|h)")
_DECIMAL = re.compile(rf"[+-]?(?:{_DIGITS})(?:e[+-]?[0-9]+)?", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)p[+-]?[0-9]{1,2}", re.IGNORECASE)
_TRUTHS = dict.fromkeys(["1", "t", "T", "true", "TRUE", "True"], True)
_TRUTHS |= dict.fromkeys(["0", "f", "F", "false", "FALSE", "False"], False)
MAX_LENGTH = 1000


def duration(text: str) -> int:
    """In nanoseconds."""
    body = text[1:] if text.startswith(("+", "-")) else text
    parts = _PART.findall(body)
    size = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in parts)
    if body != "0" and (not parts or "".join(map("".join, parts)) != body or size >= 2**63):
        raise ValueError(f"{text!r} is not a duration such as 30s or 1m30s: it needs a unit, and h is the largest")
    return -size if text.startswith("-") else size


def format_duration(nanoseconds: int) -> str:
    rest, text = abs(nanoseconds), "-" * (nanoseconds < 0)
    for unit in ("h", "m", "s", "ms", "us", "ns"):
        number, rest = divmod(rest, _UNITS[unit])
        text += f"{number}{unit}" if number else ""
    return text or "0s"


def written_resources(text: str) -> dict[str, str]:
    """An item without `=` is skipped."""
    return {name.strip(): size for name, sign, size in (item.partition("=") for item in text.split(",")) if sign}


def resources(text: str) -> dict[str, int]:
    for size in (item.partition("=")[2] for item in text.split(",") if "=" in item):
        parse_quantity(size)
        if size != size.strip():
            raise ValueError(f"{size!r} is not a quantity: it has a space")
    return {name: parse_quantity(size) for name, size in written_resources(text).items()}


def names(text: str) -> tuple[str, ...]:
    try:
        return tuple(next(csv.reader([text], strict=True), ()))
    except csv.Error:
        raise ValueError(f"{text!r} is not a list such as a,b") from None


def pairs(text: str) -> dict[str, str]:
    """With a single `=`, all that follows it is the value, commas too."""
    items = names(text) if text.count("=") > 1 else [text.strip('"')]
    if not all("=" in item for item in items):
        raise ValueError(f"{text!r} is not a map such as cpu=average,memory=percentile")
    return {key: value for key, _, value in (item.partition("=") for item in items)}


def numbers(text: str) -> dict[str, float]:
    parsed = {name: number(size) for name, size in written_resources(text).items()}
    if None in parsed.values():
        raise ValueError(f"{text!r} is not a list of resources with numbers")
    return {name: size for name, size in parsed.items() if size is not None}


def truth(text: str) -> bool:
    if text not in _TRUTHS:
        raise ValueError(f"{text!r} is neither true nor false")
    return _TRUTHS[text]


def number(text: str) -> float | None:
    """None where Go's ParseFloat fails."""
    if re.fullmatch(r"[+-]?inf(inity)?|nan", text, re.IGNORECASE | re.ASCII):
        return float(text)
    if _HEXADECIMAL.fullmatch(text) and len(text) < 100:
        return float.fromhex(text)
    return float(text) if _DECIMAL.fullmatch(text) and math.isfinite(float(text)) else None
