"""Addresses and network failures, as they may be shown."""

import re


def without_login(url: str) -> str:
    """The address as it may be shown: no user, password or query."""
    return re.sub(r"[?#].*", "", re.sub(r"(^|(?<=://))[^/]*@", "", url)).rstrip("/")


def root_cause(error: BaseException) -> str:
    """The few words at the bottom of an HTTP library's nest of exceptions."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "no answer in time"
    text = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
    return text[:1].lower() + text[1:] if text else type(error).__name__
