import re
from datetime import UTC, datetime

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str) -> datetime:
    """RFC 3339 as Go reads it: a bare date, a space for the `T` or a missing zone is refused."""
    try:
        if _RFC_3339.fullmatch(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not an RFC 3339 time such as 2026-01-15T12:00:00Z")
