"""A client for Prometheus's query API.

It wraps `prometheus-api-client`, and adds what that lacks: a time limit for the whole reply, the reply's warnings,
error messages that name the cause, and a route through the API server's service proxy.
"""

import io
import math
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from http import HTTPStatus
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

_PROXY_URL = "http://service-proxy.invalid"
"""This host is never resolved. The session hands requests for it to `_ServiceProxyAdapter`."""
_CHUNK_BYTES = 1 << 18
_QUOTED_BODY_BYTES = 200
_HINTS_BY_STATUS = {
    200: "with something other than its API; is it a login page?",
    401: "401; it needs a token or a login",
    403: "403; these credentials may not query it",
    404: "404; is the path prefix right?",
}


class ServiceForbiddenError(UllageError):
    """The user may not list the cluster's Services, or may not use the API server's proxy to reach one."""


class PrometheusSeries(msgspec.Struct, gc=False):
    """One series of a query's result. A sample is a Unix time and a number written as text."""

    metric: dict[str, str] = {}
    """The labels."""
    value: tuple[float, str] = (0, "NaN")
    """The sample of an instant query."""
    values: list[tuple[float, str]] = []
    """The samples of a range query."""


class QueryResult(msgspec.Struct):
    """The series that a query returned, and Prometheus's warnings about them."""

    series: list[PrometheusSeries]
    warnings: list[str]

    def samples(self) -> Iterator[tuple[dict[str, str], float]]:
        """Yield the labels and value of each series. NaN and infinity mean unknown, so those are left out."""
        for series in self.series:
            _, text = series.value
            value = parse_finite(text)
            if value is not None:
                yield series.metric, value


class _ReplyData(msgspec.Struct):
    result: list[msgspec.Raw]
    """The series are decoded one by one. Decoding a large reply in one call would freeze the console."""


class _Reply(msgspec.Struct):
    status: str
    data: _ReplyData | None = None
    error: str = ""
    warnings: list[str] = []


_SERIES_DECODER = msgspec.json.Decoder(PrometheusSeries)


def parse_finite(text: str) -> float | None:
    """Return a sample's value, or None unless it is a finite number."""
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


class PrometheusClient:
    """Runs queries against one Prometheus, directly or through the API server's proxy."""

    def __init__(self, target: str, settings: PrometheusSettings, api: ApiClient | None = None) -> None:
        """`target` is a URL or `service/NAMESPACE/NAME:PORT`. The second form needs `api`."""
        self.address = without_login(target)
        self._settings = settings
        self._matchers = parse_matchers(settings.matcher)
        path = proxy_path(target)
        self._is_direct = path is None
        session = _Session()
        self._connection = PrometheusConnect(
            _PROXY_URL if path else self.address, session=session, retry=urllib3.Retry(0), timeout=settings.timeout
        )
        if path and api:
            session.trust_env = False
            session.mount(_PROXY_URL, _ServiceProxyAdapter(api, path))
        elif settings.ca_file:
            session.verify = settings.ca_file
        self._login = settings.login or _login_in_url(target)

    def select(self, metric: str, *matchers: str) -> str:
        """Return a PromQL selector. Build every selector with this, so that each has the user's label matchers."""
        return f"{metric}{{{','.join([*matchers, *self._matchers])}}}"

    def query(self, promql: str) -> QueryResult:
        """Run an instant query."""
        return self._run(self._connection.custom_query, promql)

    def query_range(self, promql: str, start: datetime, end: datetime, step: int) -> QueryResult:
        """Run a range query with a sample every `step` seconds."""
        return self._run(self._connection.custom_query_range, promql, start, end, str(step))

    def _run(self, method: Callable[..., QueryResult], *arguments: object) -> QueryResult:
        try:
            if self._is_direct:
                self._connection.auth = self._authorize
            return method(*arguments, params={"timeout": f"{self._settings.timeout:g}"})
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise UllageError(f"can't reach Prometheus at {self.address}: {root_cause(error)}") from None
        except ServiceForbiddenError as error:
            raise ServiceForbiddenError(f"Prometheus at {self.address}: {error}") from None
        except UllageError as error:
            raise UllageError(f"Prometheus at {self.address}: {error}") from None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        headers = dict(self._settings.headers)
        if token := self._read_token():
            headers["Authorization"] = f"Bearer {token.strip()}"
        elif self._login:
            headers |= urllib3.make_headers(basic_auth=":".join(self._login))
        for name, value in headers.items():
            # This is checked here because the HTTP library's own error would quote the value.
            if not (value.isascii() and value.isprintable()):
                raise UllageError(f"the {name} header holds characters that HTTP does not allow")
        request.headers.update(headers)
        return request

    def _read_token(self) -> str:
        path = self._settings.token_file
        if not path:
            return self._settings.token
        try:
            return Path(path).read_text(errors="replace")
        except OSError as error:
            raise UllageError(f"{path}: {error.strerror}") from None


def _login_in_url(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    if not parts.username:
        return None
    return unquote(parts.username), unquote(parts.password or "")


class _DecodedResponse(requests.Response):
    """A response that makes the library return our `QueryResult`, which has the warnings too."""

    def __init__(self, result: QueryResult) -> None:
        super().__init__()
        self.status_code = HTTPStatus.OK
        self._result = result

    def json(self, **_: Any) -> Any:
        return {"data": {"result": self._result}}


class _Session(requests.Session):
    """A session that reads and decodes each reply itself."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # The library's timeout applies to each read. A reply that trickles in also needs a limit on the total time.
        deadline = time.monotonic() + options["timeout"]
        # Following a redirect would send the user's headers to another host.
        options.update(stream=True, allow_redirects=False)
        with super().send(request, **options) as response:
            body = _read_until(deadline, iter(lambda: response.raw.read1(_CHUNK_BYTES, decode_content=True), b""))
        return _DecodedResponse(_decode_result(response, body))


def _read_until(deadline: float, chunks: Iterator[bytes]) -> bytearray:
    """Join the chunks. Raise TimeoutError if they are still arriving after the deadline."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
    return body


def _decode_result(response: requests.Response, body: bytearray) -> QueryResult:
    if response.is_redirect:
        raise UllageError(f"redirects to {without_login(response.headers['Location'])}; is a login needed?")
    try:
        reply = msgspec.json.decode(body, type=_Reply)
        series = [_SERIES_DECODER.decode(item) for item in reply.data.result] if reply.data else []
    except msgspec.DecodeError:
        if hint := _HINTS_BY_STATUS.get(response.status_code):
            raise UllageError(f"answered {hint}") from None
        excerpt = " ".join(body[:_QUOTED_BODY_BYTES].decode(errors="replace").split())
        raise UllageError(f"answered {response.status_code}: {excerpt}") from None
    if reply.status != "success" or reply.data is None:
        raise UllageError(f"answered {response.status_code}: {reply.error}")
    return QueryResult(series, reply.warnings)


class _ServiceProxyAdapter(BaseAdapter):
    """Sends requests through the API server's service proxy, with the cluster's credentials."""

    def __init__(self, api: ApiClient, path: str) -> None:
        super().__init__()
        self._api = api
        self._path = path

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        url = urlsplit(request.path_url)
        deadline = time.monotonic() + options["timeout"]
        try:
            with self._api.stream(self._path + url.path, dict(parse_qsl(url.query)), options["timeout"]) as chunks:
                body = _read_until(deadline, chunks)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                raise ServiceForbiddenError("forbidden: needs get on services/proxy") from None
            raise
        response = requests.Response()
        response.status_code = HTTPStatus.OK.value
        response.raw = urllib3.HTTPResponse(io.BytesIO(body), preload_content=False)
        return response

    def close(self) -> None:
        """Do nothing: the API client belongs to the cluster, which closes it."""
