import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ullage.errors import UllageError

_SERVICE = re.compile(r"service/([a-z0-9-]+)/((?:https?:)?[a-z0-9-]+:[a-z0-9-]+)((?:/[\w-][\w.-]*)*)/?")
_MATCHER = re.compile(
    r"""\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*(?:("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|([^\s,"'{}]+))\s*(?:,|$)""",
    re.ASCII,
)


@dataclass(frozen=True)
class PrometheusSettings:
    target: str | None = None
    """A URL or `service/NAMESPACE/NAME:PORT[/PREFIX]`. None looks for the usual services; `none` does without."""
    matcher: str = ""
    """Label matchers for every query, such as `cluster="prod"`."""
    token: str = ""
    token_file: str = ""
    """Read at every poll, so a rotated token is picked up."""
    login: tuple[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    ca_file: str = ""
    timeout: float = 15

    def __post_init__(self) -> None:
        if self.target and self.target != "none" and not _SERVICE.fullmatch(self.target):
            _check_url(self.target)
        if not 0 < self.timeout <= 3600:
            raise UllageError("Prometheus's time limit must be above 0 and at most 3600 seconds")
        parse_matchers(self.matcher)

    def __repr__(self) -> str:
        return "<PrometheusSettings>"  # A traceback must not show credentials.


def _check_url(url: str) -> None:
    """Its messages never quote the URL: a password in one that is malformed can't be told from the rest."""
    if not re.match(r"https?://[^/]", url):
        raise UllageError("Prometheus's address must be an http(s) URL, service/NAMESPACE/NAME:PORT or none")
    try:
        parts = urlsplit(url)
        sound = parts.hostname and parts.port != 0 and url.count("@") == parts.netloc.count("@")
    except ValueError:
        sound = False
    if not sound:
        raise UllageError("Prometheus's URL is malformed; if it has a password, percent-encode that")


def proxy_path(target: str) -> str | None:
    """Where the API server proxies a `service/…` target."""
    service = _SERVICE.fullmatch(target)
    return service and f"/api/v1/namespaces/{service[1]}/services/{service[2]}/proxy{service[3]}"


def parse_matchers(text: str) -> list[str]:
    """Each matcher is written anew, so that nothing else can get into a query."""
    text = text.strip().removeprefix("{").removesuffix("}").strip()
    matchers, at = [], 0
    while at < len(text):
        found = _MATCHER.match(text, at)
        if not found:
            raise UllageError(f'can\'t read the label matcher from {text[at:]!r} on; write it as cluster="prod"')
        label, operator, quoted, bare = found.groups()
        matchers.append(f"{label}{operator}{quoted or promql_string(bare)}")
        at = found.end()
    return matchers


def promql_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
