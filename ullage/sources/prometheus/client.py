"""`prometheus-api-client`, made to keep time, keep warnings, and name the cause of a failure."""

import io
import math
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
import requests
import urllib3
from prometheus_api_client import PrometheusConnect
from requests.adapters import BaseAdapter

from ullage.errors import UllageError
from ullage.sources.kube.client import ApiClient, ApiError
from ullage.sources.prometheus.settings import PrometheusSettings, parse_matchers, proxy_path
from ullage.sources.urls import root_cause, without_login

_PROXIED = "http://service-proxy.invalid"
"""Never resolved: the session hands it to `_ServiceProxy`."""


class PrometheusSeries(msgspec.Struct, gc=False):
    metric: dict[str, str] = {}
    value: tuple[float, str] = (0, "NaN")
    values: list[tuple[float, str]] = []


_SERIES = msgspec.json.Decoder(PrometheusSeries)


class _Data(msgspec.Struct):
    result: list[msgspec.Raw]
    """Decoded one by one: in one call, a large answer would keep the keys waiting for half a second."""


class _Reply(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []


class QueryResult(msgspec.Struct):
    series: list[PrometheusSeries]
    warnings: list[str]

    def samples(self) -> Iterator[tuple[dict[str, str], float]]:
        """Each series' labels and value. NaN and infinity mean unknown, so they are left out."""
        return ((s.metric, value) for s in self.series if (value := parse_finite(s.value[1])) is not None)


def parse_finite(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


class PrometheusClient:
    def __init__(self, target: str, settings: PrometheusSettings, api: ApiClient | None = None) -> None:
        self.address = without_login(target)
        self._settings = settings
        self._matchers = parse_matchers(settings.matcher)
        session, path = _Session(), proxy_path(target)
        self._connection = PrometheusConnect(
            _PROXIED if path else self.address, session=session, retry=urllib3.Retry(0), timeout=settings.timeout
        )
        self._direct = path is None
        if path and api:
            session.trust_env = False
            session.mount(_PROXIED, _ServiceProxy(api, path))
        elif settings.ca_file:
            session.verify = settings.ca_file
        parts = urlsplit(target)
        in_url = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        self._login = settings.login or in_url

    def select(self, metric: str, *matchers: str) -> str:
        """The only way that a metric gets into a query, so that none goes without the user's matchers."""
        return f"{metric}{{{','.join([*matchers, *self._matchers])}}}"

    def query(self, promql: str) -> QueryResult:
        return self._ask(self._connection.custom_query, promql)

    def query_range(self, promql: str, start: datetime, end: datetime, step: int) -> QueryResult:
        return self._ask(self._connection.custom_query_range, promql, start, end, str(step))

    def _ask(self, method: Callable[..., QueryResult], *arguments: object) -> QueryResult:
        try:
            if self._direct:
                self._connection.auth = self._authorize
            return method(*arguments, params={"timeout": f"{self._settings.timeout:g}"})
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise UllageError(f"can't reach Prometheus at {self.address}: {root_cause(error)}") from None
        except UllageError as error:
            raise UllageError(f"Prometheus at {self.address}: {error}") from None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        settings = self._settings
        try:
            token = Path(settings.token_file).read_text(errors="replace") if settings.token_file else settings.token
        except OSError as error:
            raise UllageError(f"{settings.token_file}: {error.strerror}") from None
        headers = dict(settings.headers)
        if token:
            headers["Authorization"] = f"Bearer {token.strip()}"
        elif self._login:
            headers |= urllib3.make_headers(basic_auth=":".join(self._login))
        for name, value in headers.items():
            # Checked here because the HTTP library's own complaint would quote the value.
            if not (value.isascii() and value.isprintable()):
                raise UllageError(f"the {name} header holds characters that HTTP does not allow")
        request.headers.update(headers)
        return request


class _Decoded(requests.Response):
    """What the library needs of a response, with the whole answer where it looks for the result."""

    def __init__(self, answer: QueryResult) -> None:
        super().__init__()
        self.status_code = 200
        self._answer = answer

    def json(self, **_: Any) -> Any:
        return {"data": {"result": self._answer}}


class _Session(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # The library's timeout is for each read; a reply that trickles in needs a limit on the whole.
        deadline = time.monotonic() + options["timeout"]
        # Following a redirect would hand the user's headers to another host.
        options.update(stream=True, allow_redirects=False)
        with super().send(request, **options) as response:
            body = _read_by(deadline, iter(lambda: response.raw.read1(1 << 18, decode_content=True), b""))
        return _Decoded(_answer(response, body))


def _read_by(deadline: float, chunks: Iterator[bytes]) -> bytearray:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
    return body


def _answer(response: requests.Response, body: bytearray) -> QueryResult:
    if response.is_redirect:
        raise UllageError(f"redirects to {without_login(response.headers['Location'])}; is a login needed?")
    try:
        reply = msgspec.json.decode(body, type=_Reply)
        series = [_SERIES.decode(one) for one in reply.data.result] if reply.data else []
    except msgspec.DecodeError:
        hints = {
            200: "with something other than its API; is it a login page?",
            401: "401; it needs a token or a login",
            403: "403; these credentials may not query it",
            404: "404; is the path prefix right?",
        }
        said = f"{response.status_code}: {' '.join(body[:200].decode(errors='replace').split())}"
        raise UllageError(f"answered {hints.get(response.status_code, said)}") from None
    if reply.status != "success" or reply.data is None:
        raise UllageError(f"answered {response.status_code}: {reply.error}")
    return QueryResult(series, reply.warnings)


class _ServiceProxy(BaseAdapter):
    """Sends a request through the API server, with the cluster's credentials."""

    def __init__(self, api: ApiClient, path: str) -> None:
        super().__init__()
        self._api, self._path = api, path

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        url = urlsplit(request.path_url)
        deadline = time.monotonic() + options["timeout"]
        try:
            with self._api.stream(self._path + url.path, dict(parse_qsl(url.query)), options["timeout"]) as chunks:
                body = _read_by(deadline, chunks)
        except ApiError as error:
            if error.status == 403:
                raise UllageError("forbidden: needs get on services/proxy") from None
            raise
        response = requests.Response()
        response.status_code = 200
        response.raw = urllib3.HTTPResponse(io.BytesIO(body), preload_content=False)
        return response

    def close(self) -> None:
        """The API client is not this adapter's to close."""
