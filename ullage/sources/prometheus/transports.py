"""The two ways in which a request reaches Prometheus: directly, or through the API server's service proxy."""

import io
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import requests
import urllib3
from requests.adapters import BaseAdapter, HTTPAdapter

from ullage.errors import UllageError
from ullage.sources.kube.api_errors import ApiError, ApiTimeoutError
from ullage.sources.kube.client import ApiClient
from ullage.sources.tls import new_tls_context

_HEADERS_FOR_THE_API_SERVER = ("authorization", "host", "proxy-authorization", "impersonate-", "x-remote-")
"""The API server would act on a header whose name starts like this, and would not pass it on."""


class ServiceForbiddenError(UllageError):
    """The user may not list the cluster's Services, or may not use the API server's proxy to reach one."""


def read_until(deadline: float, chunks: Iterator[bytes]) -> bytearray:
    """Join the chunks. Raise TimeoutError if they are still arriving after the deadline."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
    return body


class DirectAdapter(HTTPAdapter):
    """Sends requests straight to Prometheus, and checks its certificate by the same rules as the API server's."""

    def __init__(self, ca_path: str, cluster_authority: bytes = b"") -> None:
        """Without `ca_path`, the system's authorities are trusted. `cluster_authority` is trusted in addition."""
        super().__init__(max_retries=0)
        self._ca_path = ca_path
        self._cluster_authority = cluster_authority
        self._context: ssl.SSLContext | None = None

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        try:
            return super().send(request, *arguments, **options)
        except requests.ConnectionError as error:
            if not any(isinstance(cause, urllib3.exceptions.ProtocolError) for cause in error.args):
                raise
        # The server may have closed a kept-alive connection just as it was being reused. Its others may be dead too.
        self.close()
        return super().send(request, *arguments, **options)

    def build_connection_pool_key_attributes(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> Any:
        host, pool_options = super().build_connection_pool_key_attributes(request, verify=True)
        if host["scheme"] == "https":
            self._context = self._context or self._load_authorities()
            pool_options["ssl_context"] = self._context
        return host, pool_options

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Leave the check to our TLS context. The library would add its own authorities to that."""

    def _load_authorities(self) -> ssl.SSLContext:
        context = new_tls_context()
        path = self._ca_path or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        try:
            if path and Path(path).is_dir():
                context.load_verify_locations(capath=path)
            elif path:
                context.load_verify_locations(cafile=path)
            else:
                _load_system_authorities(context)
            if self._cluster_authority:
                context.load_verify_locations(cadata=self._cluster_authority.decode("ascii", errors="ignore"))
        except OSError as error:
            raise UllageError(f"can't read the certificates in {path or 'the system'}: {error.strerror}") from None
        return context


def _load_system_authorities(context: ssl.SSLContext) -> None:
    context.load_default_certs()  # This obeys SSL_CERT_FILE and SSL_CERT_DIR.
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        # Some builds of Python, such as python.org's for macOS, find none of the system's authorities.
        context.load_verify_locations(requests.utils.DEFAULT_CA_BUNDLE_PATH)


class ServiceProxyAdapter(BaseAdapter):
    """Sends requests through the API server's service proxy.

    The API server takes the cluster's credentials off a request before it passes the request on. So the Service
    never sees them, and no other token or login can reach it either.
    """

    def __init__(self, api: ApiClient, path: str, headers: Mapping[str, str]) -> None:
        super().__init__()
        self._api = api
        self._path = path
        self._headers = {
            name: value for name, value in headers.items() if not name.lower().startswith(_HEADERS_FOR_THE_API_SERVER)
        }

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        url = urlsplit(request.path_url)
        query = dict(parse_qsl(url.query))
        seconds = options["timeout"]
        deadline = time.monotonic() + seconds
        try:
            with self._api.stream_from_service(self._path + url.path, query, self._headers, seconds) as chunks:
                return _response(HTTPStatus.OK.value, read_until(deadline, chunks))
        except ApiTimeoutError:
            raise UllageError(
                f"no answer in {seconds:.3g} s through the API server's proxy; "
                "check that its pods run, and that the control plane may reach their port"
            ) from None
        except ApiError as error:
            if not error.is_kubernetes_status:
                return _response(error.status, error.body)
            if error.status == HTTPStatus.FORBIDDEN:
                raise ServiceForbiddenError("forbidden: needs get on services/proxy") from None
            if error.status == HTTPStatus.SERVICE_UNAVAILABLE:
                raise UllageError(f"the API server can't reach it: {error.message}") from None
            raise

    def close(self) -> None:
        """Do nothing: the API client belongs to the cluster, which closes it."""


def _response(status: int, body: bytes | bytearray) -> requests.Response:
    response = requests.Response()
    response.status_code = status
    response.raw = urllib3.HTTPResponse(io.BytesIO(body), preload_content=False)
    return response
