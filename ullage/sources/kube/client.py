"""Requests to the API server. All are GET but `patch`, which a client refuses unless it was made writable."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from datetime import datetime
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from ullage import __version__
from ullage.errors import UllageError
from ullage.model import clock
from ullage.sources.kube.credentials import Credential, CredentialProvider
from ullage.sources.kube.kubeconfig import KubeconfigContext, KubeconfigUser
from ullage.sources.kube.login_programs import TerminalLender
from ullage.sources.kube.transport import connection_pool, is_loopback
from ullage.sources.urls import root_cause

QueryParameters = Mapping[str, str | int]

_CONNECT_SECONDS = 10
_READ_SECONDS = 30.0
_CHUNK_BYTES = 1 << 18
_POLITE_RETRIES = 4
_LONGEST_RETRY_AFTER = 120


class ApiError(UllageError):
    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"the API server answered {status}: {message}")
        self.status = status
        self.message = message
        self.retry_after = retry_after


def http_status(error: Exception) -> int | None:
    return error.status if isinstance(error, ApiError) else None


class ApiClient:
    def __init__(
        self, context: KubeconfigContext, terminal: TerminalLender | None = None, *, writable: bool = False
    ) -> None:
        self.writable = writable
        self.server = context.cluster.address
        self.last_heard: datetime | None = None
        self.closed = threading.Event()
        self._context = context
        self._credentials = CredentialProvider(context, terminal)
        self._lock = threading.Lock()
        self._pool: tuple[bytes, urllib3.PoolManager] | None = None
        self._open: set[urllib3.BaseHTTPResponse] = set()

    def get(self, path: str, query: QueryParameters | None = None, timeout: float = _READ_SECONDS) -> bytes:
        with self.stream(path, query, timeout) as chunks:
            return b"".join(chunks)

    def patch(self, path: str, operations: bytes, *, dry_run: bool) -> None:
        if not self.writable:
            raise UllageError("this connection is read-only")
        query = {"fieldManager": "ullage"} | ({"dryRun": "All"} if dry_run else {})
        with self._exchange(path, query, _READ_SECONDS, 0, operations) as chunks:
            b"".join(chunks)

    def stream(
        self, path: str, query: QueryParameters | None = None, timeout: float = _READ_SECONDS, *, patient: bool = False
    ) -> contextlib.AbstractContextManager[Iterator[bytes]]:
        """The body as it arrives. `timeout` is the longest silence. A `patient` request waits out `Retry-After`."""
        return self._exchange(path, query, timeout, _POLITE_RETRIES if patient else 0, None)

    @contextlib.contextmanager
    def _exchange(
        self, path: str, query: QueryParameters | None, timeout: float, retries: int, patch: bytes | None
    ) -> Iterator[Iterator[bytes]]:
        try:
            url = f"{self.server}{path}?{urlencode(query or {})}".rstrip("?")
            response = self._request(url, timeout, retries, patch)
            self._open.add(response)
            try:
                yield self._chunks(response)
            finally:
                self._open.discard(response)
                response.close()
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if self._pool:
                self._pool[1].clear()  # Its idle connections have likely died too.
            raise UllageError(f"can't reach the API server: {root_cause(error)} ({self.server})") from None

    @property
    def notice(self) -> str:
        return self._credentials.notice

    def close(self) -> None:
        self.closed.set()
        self._credentials.close()
        for response in list(self._open):
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                response.shutdown()

    def _chunks(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        while chunk := response.read1(_CHUNK_BYTES, decode_content=True):
            self.last_heard = clock.now()
            yield chunk

    def _request(self, url: str, timeout: float, retries: int, patch: bytes | None) -> urllib3.BaseHTTPResponse:
        may_renew = True
        while not self.closed.is_set():
            credential = self._credentials.current()
            try:
                response = self._send(url, credential, timeout, patch)
            except urllib3.exceptions.ProtocolError:
                if patch:
                    raise  # It may have landed.
                # The other end may have closed a kept-alive connection just as it was used again.
                response = self._send(url, credential, timeout, None)
            self.last_heard = clock.now()
            if response.status == 200:
                return response
            asked = response.headers.get("Retry-After", "")
            pause = min(int(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0
            error = ApiError(response.status, _explanation(response), pause)
            if response.status == 401 and may_renew:
                may_renew = False
                self._credentials.reject(credential)
            elif pause and retries:
                retries -= 1
                self.closed.wait(pause)
            else:
                raise error
        raise UllageError("the connection was closed")

    def _send(self, url: str, credential: Credential, timeout: float, patch: bytes | None) -> urllib3.BaseHTTPResponse:
        return self._pool_for(credential).request(
            "PATCH" if patch else "GET",
            url,
            body=patch,
            headers=self._headers(credential) | ({"Content-Type": "application/json-patch+json"} if patch else {}),
            timeout=urllib3.Timeout(connect=min(_CONNECT_SECONDS, timeout), read=timeout),
            retries=False,
            preload_content=False,
        )

    def _pool_for(self, credential: Credential) -> urllib3.PoolManager:
        with self._lock:
            if not self._pool or self._pool[0] != credential.certificate:
                self._pool = credential.certificate, connection_pool(self._context.cluster, self.server, credential)
            return self._pool[1]

    def _headers(self, credential: Credential) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict({"Accept": "application/json", "User-Agent": f"ullage/{__version__}"})
        if not self._context.cluster.disable_compression:
            headers["Accept-Encoding"] = "gzip"
        if credential.authorization and (self.server.startswith("https:") or is_loopback(self.server)):
            headers["Authorization"] = credential.authorization
        for name, value in _impersonation(self._context.user):
            if not value.isprintable():
                raise UllageError(f"{value!r} can't be impersonated: it holds a control character")
            headers.add(name, value.encode().decode("latin-1"))
        return headers


def _impersonation(user: KubeconfigUser) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups:
        yield "Impersonate-Group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", value


def _explanation(response: urllib3.BaseHTTPResponse) -> str:
    body = response.read(1 << 16)
    response.close()
    response.release_conn()
    if response.status == 401:
        return "the credentials were not accepted; log in again"
    try:
        reply = msgspec.json.decode(body, type=dict[str, object])
    except msgspec.DecodeError:
        reply = {}
    # `error` is where a Prometheus behind the service proxy puts it.
    return str(reply.get("message") or reply.get("error") or response.reason)
