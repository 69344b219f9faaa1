"""Pieces of text that several verbs take."""

from ullage.model.quantity import parse_quantity
from ullage.model.resources import Amounts

_MAX_DIGITS = 12


def parse_count(text: str, most: int) -> int | None:
    """Return the whole number, or None if the text is not one from 0 to `most`."""
    text = text.strip()
    if text.isdecimal() and len(text) < _MAX_DIGITS and int(text) <= most:
        return int(text)
    return None


def parse_subject_and_amounts(text: str) -> tuple[str, Amounts]:
    """Return the two parts of text such as `shop/compute:cpu=2,memory=4Gi`."""
    subject, _, assignments = text.partition(":")
    amounts = {}
    for assignment in assignments.split(","):
        name, equals_sign, quantity = assignment.partition("=")
        if not name.strip() or not equals_sign:
            raise ValueError("it needs a colon, and then amounts such as cpu=2,memory=4Gi")
        amounts[name.strip()] = parse_quantity(quantity)
    if min(amounts.values()) < 0:
        raise ValueError("an amount can't be negative")
    return subject.strip(), amounts
