from enum import IntEnum
from typing import NamedTuple


class Level(IntEnum):
    FATAL = 0
    """The agent would not run."""
    ERROR = 1
    """It would run, and do something else than was meant."""
    UNKNOWN = 2
    WARNING = 3


class Problem(NamedTuple):
    level: Level
    flag: str
    what: str
    consequence: str
    mend: str

    @property
    def severity(self) -> str:
        return "error" if self.level <= Level.ERROR else self.level.name.lower()

    def __str__(self) -> str:
        return f"{self.what}: {self.consequence}; {self.mend}"
