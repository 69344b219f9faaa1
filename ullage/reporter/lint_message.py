"""What lint reports about the Katalyst agent's settings."""

from enum import IntEnum
from typing import NamedTuple


class LintLevel(IntEnum):
    """How serious a lint message is. A lower value is more serious."""

    FATAL = 0
    """The agent would not run."""
    ERROR = 1
    """The agent would run, but would not do what the setting seems to say."""
    NOT_EVALUATED = 2
    """The value can't be known, so it was not checked."""
    WARNING = 3
    """The setting works, but is probably not what was intended."""


_SEVERITY_NAMES = {
    LintLevel.FATAL: "error",
    LintLevel.ERROR: "error",
    LintLevel.NOT_EVALUATED: "unknown",
    LintLevel.WARNING: "warning",
}


class LintMessage(NamedTuple):
    """One thing that is wrong with the settings, what it causes, and what to do about it."""

    level: LintLevel
    flag: str
    """The flag's name without its dashes. It is empty if the message is not about one flag."""
    description: str
    consequence: str
    remedy: str

    @property
    def severity(self) -> str:
        """The level as commands print it."""
        return _SEVERITY_NAMES[self.level]

    @property
    def is_error(self) -> bool:
        return self.level <= LintLevel.ERROR

    @property
    def flag_prefix(self) -> str:
        """`--flag: `, to put before the message; empty if the message has no flag."""
        return f"--{self.flag}: " if self.flag else ""

    def within(self, place: str) -> "LintMessage":
        """Return a copy whose description starts with a phrase such as "for memory"."""
        return self._replace(description=f"{place}, {self.description}")

    def __str__(self) -> str:
        return f"{self.description}: {self.consequence}; {self.remedy}"
