"""The current time, and timestamps as Kubernetes writes them."""

import re
from datetime import UTC, datetime

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def now() -> datetime:
    """Return the current time in UTC."""
    return datetime.now(UTC)


def parse_time(text: str) -> datetime:
    """Return the time that an RFC 3339 timestamp gives, or raise ValueError.

    This is as strict as Go: it refuses a bare date, a space in place of the `T`, and a missing time zone.
    """
    try:
        if _RFC_3339.fullmatch(text):
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not an RFC 3339 time such as 2026-01-15T12:00:00Z")
