"""Flag values as Go reads them. Each reader raises ValueError where the agent would refuse to start."""

import csv
import math
import re

from ullage.model.quantity import parse_quantity

_DIGITS = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_DECIMAL = re.compile(rf"[+-]?(?:{_DIGITS})(?:e[+-]?[0-9]+)?", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)p[+-]?[0-9]{1,2}", re.IGNORECASE)
_TRUTHS = dict.fromkeys(["1", "t", "T", "true", "TRUE", "True"], True)
_TRUTHS |= dict.fromkeys(["0", "f", "F", "false", "FALSE", "False"], False)
MAX_LENGTH = 1000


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
