"""Parsers for the values of the Katalyst agent's flags, which follow the Go libraries that the agent uses.

A parser raises ValueError for a value that would make the agent refuse to start.
"""

import csv
import math
import re

from ullage.model.quantity import parse_quantity

MAX_LENGTH = 1000
"""The longest value that Ullage parses, in characters."""

_DIGITS = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_DECIMAL = re.compile(rf"[+-]?(?:{_DIGITS})(?:e[+-]?[0-9]+)?", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)p[+-]?[0-9]{1,2}", re.IGNORECASE)
_MAX_HEXADECIMAL_LENGTH = 100
_INFINITY_OR_NAN = re.compile(r"[+-]?inf(inity)?|nan", re.IGNORECASE | re.ASCII)
_TRUE_SPELLINGS = ("1", "t", "T", "true", "TRUE", "True")
_FALSE_SPELLINGS = ("0", "f", "F", "false", "FALSE", "False")


def split_resource_list(text: str) -> dict[str, str]:
    """Split `cpu=4,memory=5Gi` into names and unparsed values. Like the agent, skip an item that has no `=`."""
    items = (item.partition("=") for item in text.split(","))
    return {name.strip(): value for name, equals, value in items if equals}


def parse_resource_list(text: str) -> dict[str, int]:
    """Parse `cpu=4,memory=5Gi` into amounts, in thousandths of a core or a byte."""
    # The agent parses every item, even one that a later item of the same name replaces.
    for item in text.split(","):
        _, equals, quantity = item.partition("=")
        if not equals:
            continue
        parse_quantity(quantity)
        if quantity != quantity.strip():
            raise ValueError(f"{quantity!r} is not a quantity: it has a space")
    return {name: parse_quantity(quantity) for name, quantity in split_resource_list(text).items()}


def parse_string_list(text: str) -> tuple[str, ...]:
    """Parse `a,b` as one line of CSV, like pflag's StringSlice."""
    try:
        return tuple(next(csv.reader([text], strict=True), ()))
    except csv.Error:
        raise ValueError(f"{text!r} is not a list such as a,b") from None


def parse_string_map(text: str) -> dict[str, str]:
    """Parse `a=1,b=2` like pflag's StringToString: if there is only one `=`, commas are part of the value."""
    items = parse_string_list(text) if text.count("=") > 1 else [text.strip('"')]
    if not all("=" in item for item in items):
        raise ValueError(f"{text!r} is not a map such as cpu=average,memory=percentile")
    return dict(item.split("=", 1) for item in items)


def parse_float_map(text: str) -> dict[str, float]:
    """Parse `a=1.5,b=2` into a number for each resource."""
    numbers = {}
    for name, value in split_resource_list(text).items():
        number = parse_float(value)
        if number is None:
            raise ValueError(f"{text!r} is not a list of resources with numbers")
        numbers[name] = number
    return numbers


def parse_bool(text: str) -> bool:
    """Parse a boolean like Go's strconv.ParseBool."""
    if text in _TRUE_SPELLINGS:
        return True
    if text in _FALSE_SPELLINGS:
        return False
    raise ValueError(f"{text!r} is neither true nor false")


def parse_float(text: str) -> float | None:
    """Parse a number like Go's strconv.ParseFloat. Return None where that function returns an error."""
    if _INFINITY_OR_NAN.fullmatch(text):
        return float(text)
    if _HEXADECIMAL.fullmatch(text) and len(text) < _MAX_HEXADECIMAL_LENGTH:
        return float.fromhex(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return None
