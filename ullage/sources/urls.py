"""Makes URLs and network errors safe and short enough to show to the user."""

import re


def without_login(url: str) -> str:
    """Return a URL without its user name, password, query and fragment, any of which may be secret."""
    without_user = re.sub(r"(^|(?<=://))[^/]*@", "", url)
    return re.sub(r"[?#].*", "", without_user).rstrip("/")


def root_cause(error: BaseException) -> str:
    """Return the message of the innermost exception, such as "connection refused". HTTP libraries nest several."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "no answer in time"
    text = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
    if not text:
        return type(error).__name__
    return text[0].lower() + text[1:]
