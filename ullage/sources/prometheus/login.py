"""Adds the user's headers and credentials to a request that goes directly to Prometheus."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from ullage.errors import UllageError
from ullage.sources.kube.client import ApiClient
from ullage.sources.prometheus.amazon import AmazonSigner, region_in_url
from ullage.sources.prometheus.settings import PrometheusSettings


class PrometheusLogin:
    """The credentials for one Prometheus. Calling it with a request adds them, as `requests` expects."""

    def __init__(self, url: str, settings: PrometheusSettings, cluster_login: ApiClient | None = None) -> None:
        """With `cluster_login`, that client's own token is sent. Pass it only for a server of that cluster's."""
        self._settings = settings
        self._cluster_login = cluster_login
        self._basic_login = settings.login or _login_in_url(url)
        region = settings.aws_region or region_in_url(url)
        self._signer = AmazonSigner(region) if region else None

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        headers = dict(self._settings.headers)
        if self._cluster_login:
            headers["Authorization"] = self._cluster_login.authorization()
        elif token := self._read_token():
            headers["Authorization"] = f"Bearer {token.strip()}"
        elif self._basic_login:
            headers |= urllib3.make_headers(basic_auth=":".join(self._basic_login))
        check_headers(headers)
        request.headers.update(headers)
        if self._signer and (self._settings.aws_region or "Authorization" not in request.headers):
            signature = self._signer.sign(request)
            check_headers(signature)
            request.headers.update(signature)
        return request

    @property
    def is_signed(self) -> bool:
        """Whether requests are signed for Amazon's managed Prometheus."""
        return self._signer is not None

    def _read_token(self) -> str:
        path = self._settings.token_file
        if not path:
            return self._settings.token
        try:
            return Path(path).read_text(errors="replace")
        except OSError as error:
            raise UllageError(f"{path}: {error.strerror}") from None


def check_headers(headers: Mapping[str, str]) -> None:
    """Raise UllageError if a header can't be sent. The HTTP library's own error would quote the value."""
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise UllageError(f"the {name} header holds characters that HTTP does not allow")


def _login_in_url(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    if not parts.username:
        return None
    return unquote(parts.username), unquote(parts.password or "")
