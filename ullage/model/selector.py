"""Label selectors: the records that objects contain, and a parser for the text that kubectl's `-l` takes."""

import re

from ullage import compat
from ullage.model.record import Labels, Record

_VALID_VALUE = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_VALID_KEY = re.compile(rf"([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_VALID_VALUE.pattern}", re.ASCII)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_SIGN_BY_OPERATOR = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


class Requirement(Record, frozen=True):
    """One condition on one label: an entry of a selector's `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        """Return whether the labels meet the requirement. An unknown operator matches nothing."""
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
            case "Gt" | "Lt" if len(self.values) == 1:  # Only node selectors have these operators.
                value = labels.get(self.key, "")
                bound = self.values[0]
                if _INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound):
                    return int(value) > int(bound) if self.operator == "Gt" else int(value) < int(bound)
        return False

    def __str__(self) -> str:
        if self.operator == "Exists":
            return self.key
        if self.operator == "DoesNotExist":
            return f"!{self.key}"
        if len(self.values) == 1 and self.operator in _SIGN_BY_OPERATOR:
            return f"{self.key}{_SIGN_BY_OPERATOR[self.operator]}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Record, frozen=True):
    """A label selector. An empty one matches everything."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Labels) -> bool:
        if not all(labels.get(key) == value for key, value in self.match_labels.items()):
            return False
        return all(requirement.matches(labels) for requirement in self.match_expressions)

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """The whole selector as requirements: one for each of `match_labels`, and then `match_expressions`."""
        from_labels = [Requirement(key, "In", (value,)) for key, value in self.match_labels.items()]
        return (*from_labels, *self.match_expressions)

    @property
    def problem(self) -> str:
        """Why Kubernetes would reject the selector, or the empty string if it is valid.

        An invalid selector can exist in a custom resource, because a CRD's schema does not check these rules.
        """
        for requirement in self.requirements:
            if error := _validate(requirement):
                return error
        return ""

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def _validate(requirement: Requirement) -> str:
    """Return why a label selector may not contain the requirement, or the empty string if it may."""
    key = requirement.key
    operator = requirement.operator
    if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
        return f"{operator!r} is not an operator"
    needs_values = operator in ("In", "NotIn")
    if needs_values and not requirement.values:
        return f"{key} {operator} needs values"
    if requirement.values and not needs_values:
        return f"{key} {operator} takes no values"
    if not _VALID_KEY.fullmatch(key):
        return f"{key!r} is not a label key"
    for value in requirement.values:
        if value and not _VALID_VALUE.fullmatch(value):
            return f"{value!r} is not a label value"
    return ""


_KEY = r"[A-Za-z0-9][\w./-]*"
_TERM = re.compile(
    rf"""\s*(?:!\s*(?P<absent>{_KEY})
        | (?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)
                           | \s+(?P<set>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?
    )\s*(?:,(?!\s*$)|$)""",
    re.VERBOSE | re.ASCII,
)
"""One of `!key`, `key`, `key=value`, `key!=value`, `key in (a,b)` and `key notin (a,b)`, and the comma after it."""


def parse_selector(text: str) -> Selector:
    """Return the selector for text such as `app=web,!spot`, or raise ValueError."""
    requirements = []
    position = 0
    while remainder := text[position:].strip():
        term = _TERM.match(text, position)
        if not term:
            raise ValueError(f"{remainder!r} is not a label selector such as app=web, !spot or zone in (a,b)")
        requirements.append(_to_requirement(term))
        position = term.end()
    return Selector(match_expressions=tuple(requirements))


def _to_requirement(term: re.Match[str]) -> Requirement:
    if term["absent"]:
        return Requirement(term["absent"], "DoesNotExist")
    if term["sign"]:
        return Requirement(term["key"], "NotIn" if term["sign"] == "!=" else "In", (term["value"],))
    if term["set"]:
        values = tuple(value.strip() for value in term["values"].split(","))
        return Requirement(term["key"], "In" if term["set"] == "in" else "NotIn", values)
    return Requirement(term["key"], "Exists")


# Names from the first release.
compat.keep_old_attributes(Requirement, holds="matches")
