from enum import IntEnum
from typing import NamedTuple


class LintLevel(IntEnum):
    FATAL = 0
    """The agent would not run."""
    ERROR = 1
    """It would run, and do something else than was meant."""
    UNKNOWN = 2
    WARNING = 3


class LintMessage(NamedTuple):
    level: LintLevel
    flag: str
    what: str
    consequence: str
    remedy: str

    @property
    def severity(self) -> str:
        return "error" if self.level <= LintLevel.ERROR else self.level.name.lower()

    def __str__(self) -> str:
        return f"{self.what}: {self.consequence}; {self.remedy}"
