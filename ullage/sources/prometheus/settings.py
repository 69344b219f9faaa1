"""The options for reaching Prometheus, and their validation."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ullage.errors import UllageError

_SERVICE_TARGET = re.compile(
    r"service/(?P<namespace>[a-z0-9-]+)/(?P<service>(?:https?:)?[a-z0-9-]+:[a-z0-9-]+)(?P<prefix>(?:/[\w-][\w.-]*)*)/?"
)
_MATCHER = re.compile(
    r"""
    \s* (?P<label> [a-zA-Z_]\w* )
    \s* (?P<operator> =~ | !~ | != | = )
    \s* (?: (?P<quoted> "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' ) | (?P<bare> [^\s,"'{}]+ ) )
    \s* (?: , | $ )
    """,
    re.ASCII | re.VERBOSE,
)
_MAX_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class PrometheusSettings:
    """Where Prometheus is, and how to log in to it. The constructor raises UllageError for a malformed value."""

    target: str | None = None
    """A URL or `service/NAMESPACE/NAME:PORT[/PREFIX]`. With None, Ullage looks for one; with "none", it does not."""
    matcher: str = ""
    """Label matchers that are added to every query, such as `cluster="prod"`."""
    token: str = ""
    token_file: str = ""
    """The file is read for every query, so a rotated token is picked up."""
    login: tuple[str, str] | None = None
    """A user name and password for basic authentication."""
    headers: Mapping[str, str] = field(default_factory=dict)
    ca_file: str = ""
    timeout: float = 15
    """The time limit of each query, in seconds."""
    aws_region: str = ""
    """Sign requests for Amazon's managed Prometheus in this region. Amazon's public addresses don't need it."""

    def __post_init__(self) -> None:
        if self.target and self.target != "none" and not _SERVICE_TARGET.fullmatch(self.target):
            _check_url(self.target)
        if not 0 < self.timeout <= _MAX_TIMEOUT_SECONDS:
            raise UllageError(f"Prometheus's time limit must be above 0 and at most {_MAX_TIMEOUT_SECONDS} seconds")
        if not re.fullmatch(r"[a-z0-9-]*", self.aws_region):
            raise UllageError("Prometheus's AWS region must be a name such as eu-west-1")
        parse_matchers(self.matcher)

    def __repr__(self) -> str:
        return "<PrometheusSettings>"  # A traceback must not show credentials.


def _check_url(url: str) -> None:
    # These messages never quote the URL: if it is malformed, a password in it can't be told from the rest.
    if not re.match(r"https?://[^/]", url):
        raise UllageError("Prometheus's address must be an http(s) URL, service/NAMESPACE/NAME:PORT or none")
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0 and url.count("@") == parts.netloc.count("@")
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UllageError("Prometheus's URL is malformed; if it has a password, percent-encode that")


def proxy_path(target: str) -> str | None:
    """Return the API server's proxy path for a `service/…` target, or None for any other target."""
    match = _SERVICE_TARGET.fullmatch(target)
    if not match:
        return None
    return f"/api/v1/namespaces/{match['namespace']}/services/{match['service']}/proxy{match['prefix']}"


def parse_matchers(text: str) -> list[str]:
    """Split the user's label matchers. Each is rebuilt from its parts, so that nothing else can get into a query."""
    text = text.strip().removeprefix("{").removesuffix("}").strip()
    matchers = []
    position = 0
    while position < len(text):
        match = _MATCHER.match(text, position)
        if not match:
            raise UllageError(f'can\'t read the label matcher at {text[position:]!r}; write it as cluster="prod"')
        value = match["quoted"] or promql_string(match["bare"])
        matchers.append(f"{match['label']}{match['operator']}{value}")
        position = match.end()
    return matchers


def matcher_label(matcher: str) -> str:
    """Return the label that one of the matchers from `parse_matchers` is about."""
    label, _ = re.split(r"[=!]", matcher, maxsplit=1)
    return label


def promql_string(text: str) -> str:
    """Return text as a quoted PromQL string."""
    return json.dumps(text, ensure_ascii=False)
