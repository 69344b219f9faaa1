"""Label selectors, as objects hold them and as kubectl's `-l` spells them."""

import re

from ullage import compat
from ullage.model.record import Labels, Record

_VALID_VALUE = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_VALID_KEY = re.compile(rf"([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_VALID_VALUE.pattern}", re.ASCII)
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


class Requirement(Record, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
            case "Gt" | "Lt" if len(self.values) == 1:  # Only nodes are selected by these.
                value, edge = labels.get(self.key, ""), self.values[0]
                if _INTEGER.fullmatch(value) and _INTEGER.fullmatch(edge):
                    return int(value) > int(edge) if self.operator == "Gt" else int(value) < int(edge)
        return False

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1 and self.operator in _SIGNS:
            return f"{self.key}{_SIGNS[self.operator]}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Record, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Labels) -> bool:
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return (
            *(Requirement(key, "In", (value,)) for key, value in self.match_labels.items()),
            *self.match_expressions,
        )

    @property
    def problem(self) -> str:
        """Why Kubernetes would not accept it, if it wouldn't. A CRD's schema lets such selectors through."""
        for requirement in self.requirements:
            key, operator = requirement.key, requirement.operator
            if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
                return f"{operator!r} is not an operator"
            if (operator in ("In", "NotIn")) != bool(requirement.values):
                return f"{key} {operator} {'takes no' if requirement.values else 'needs'} values"
            if not _VALID_KEY.fullmatch(key):
                return f"{key!r} is not a label key"
            if odd := [value for value in requirement.values if value and not _VALID_VALUE.fullmatch(value)]:
                return f"{odd[0]!r} is not a label value"
        return ""

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


_KEY = r"[A-Za-z0-9][\w./-]*"
_TERM = re.compile(
    rf"""\s*(?:!\s*(?P<absent>{_KEY})
        | (?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)
                           | \s+(?P<set>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?
    )\s*(?:,(?!\s*$)|$)""",
    re.VERBOSE | re.ASCII,
)


def parse_selector(text: str) -> Selector:
    requirements, at = [], 0
    while text[at:].strip():
        term = _TERM.match(text, at)
        if not term:
            raise ValueError(f"{text[at:].strip()!r} is not a label selector such as app=web, !spot or zone in (a,b)")
        requirements.append(_requirement(term))
        at = term.end()
    return Selector(match_expressions=tuple(requirements))


def _requirement(term: re.Match[str]) -> Requirement:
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
