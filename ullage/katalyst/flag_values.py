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


def split_resource_list(text: str) -> dict[str, str]:
    """An item without `=` is skipped."""
    return {name.strip(): size for name, sign, size in (item.partition("=") for item in text.split(",")) if sign}


def parse_resource_list(text: str) -> dict[str, int]:
    for size in (item.partition("=")[2] for item in text.split(",") if "=" in item):
        parse_quantity(size)
        if size != size.strip():
            raise ValueError(f"{size!r} is not a quantity: it has a space")
    return {name: parse_quantity(size) for name, size in split_resource_list(text).items()}


def parse_string_list(text: str) -> tuple[str, ...]:
    try:
        return tuple(next(csv.reader([text], strict=True), ()))
    except csv.Error:
        raise ValueError(f"{text!r} is not a list such as a,b") from None


def parse_string_map(text: str) -> dict[str, str]:
    """With a single `=`, all that follows it is the value, commas too."""
    items = parse_string_list(text) if text.count("=") > 1 else [text.strip('"')]
    if not all("=" in item for item in items):
        raise ValueError(f"{text!r} is not a map such as cpu=average,memory=percentile")
    return {key: value for key, _, value in (item.partition("=") for item in items)}


def parse_float_map(text: str) -> dict[str, float]:
    parsed = {name: parse_float(size) for name, size in split_resource_list(text).items()}
    if None in parsed.values():
        raise ValueError(f"{text!r} is not a list of resources with numbers")
    return {name: size for name, size in parsed.items() if size is not None}


def parse_bool(text: str) -> bool:
    if text not in _TRUTHS:
        raise ValueError(f"{text!r} is neither true nor false")
    return _TRUTHS[text]


def parse_float(text: str) -> float | None:
    """None where Go's ParseFloat fails."""
    if re.fullmatch(r"[+-]?inf(inity)?|nan", text, re.IGNORECASE | re.ASCII):
        return float(text)
    if _HEXADECIMAL.fullmatch(text) and len(text) < 100:
        return float.fromhex(text)
    return float(text) if _DECIMAL.fullmatch(text) and math.isfinite(float(text)) else None
