"""The HTTP client for the API server.

Every request is a GET except `patch` and `create`, which the client refuses unless it was created as writable.
"""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, urlencode

import urllib3

from ullage import __version__
from ullage.errors import UllageError
from ullage.model import clock
from ullage.sources.kube.api_errors import ApiTimeoutError, read_error
from ullage.sources.kube.credentials import Credential, CredentialProvider
from ullage.sources.kube.kubeconfig import KubeconfigContext, KubeconfigUser
from ullage.sources.kube.login_programs import TerminalLender
from ullage.sources.kube.transport import connection_pool
from ullage.sources.proxies import is_loopback
from ullage.sources.urls import root_cause

QueryParameters = Mapping[str, str | int]

_CONNECT_SECONDS = 10
_READ_SECONDS = 30.0
_CHUNK_BYTES = 1 << 18
_MAX_RETRIES = 4


class _Write(NamedTuple):
    method: str
    content_type: str
    body: bytes


class ApiClient:
    """Makes authenticated requests to one cluster's API server. Threads may share it."""

    def __init__(
        self, context: KubeconfigContext, terminal: TerminalLender | None = None, *, writable: bool = False
    ) -> None:
        self.writable = writable
        self.server = context.cluster.address
        self.last_heard: datetime | None = None
        """When the server last sent anything."""
        self.closed = threading.Event()
        self.context = context
        self.outage = ""
        """Why changes may be missed although watches still work, if that is so."""
        self.interruptions = 0
        self.reconnections = 0
        """How often `interrupt` and `reconnect` have been called. Readers compare these to notice a call."""
        self._terminal = terminal
        self._wake_up = threading.Condition()
        self._unanswered_since: dict[int, float] = {}
        """When each thread sent the request whose answer it waits for."""
        self._credentials = CredentialProvider(context, terminal)
        self._lock = threading.Lock()
        self._pool: urllib3.PoolManager | None = None
        self._pool_certificate = b""
        self._open_responses: set[urllib3.BaseHTTPResponse] = set()

    @property
    def notice(self) -> str:
        """The output of a login program that is waiting for the user."""
        return self._credentials.notice

    def get(self, path: str, query: QueryParameters | None = None, timeout: float = _READ_SECONDS) -> bytes:
        """Return the whole body of a reply."""
        with self.stream(path, query, timeout) as chunks:
            return b"".join(chunks)

    def stream(
        self,
        path: str,
        query: QueryParameters | None = None,
        timeout: float = _READ_SECONDS,
        *,
        obey_retry_after: bool = False,
    ) -> contextlib.AbstractContextManager[Iterator[bytes]]:
        """Return a context manager that gives the body of a reply in chunks, as they arrive.

        `timeout` is the longest silence allowed. With `obey_retry_after`, a request that the server asks us to repeat
        later is repeated a few times before it fails.
        """
        return self._open(path, query, timeout, retries=_MAX_RETRIES if obey_retry_after else 0)

    def stream_from_service(
        self, path: str, query: QueryParameters, headers: Mapping[str, str], timeout: float
    ) -> contextlib.AbstractContextManager[Iterator[bytes]]:
        """Like `stream`, for a path of the service proxy. The API server passes the headers on to the Service."""
        return self._open(path, query, timeout, service_headers=headers)

    def authorization(self) -> str:
        """Return the value of the Authorization header, which is empty if the user logs in with a certificate."""
        return self._credentials.current().authorization

    def patch(self, path: str, operations: bytes, *, dry_run: bool) -> None:
        """Send a JSON patch."""
        self._write(path, _Write("PATCH", "application/json-patch+json", operations), dry_run=dry_run)

    def create(self, path: str, document: bytes, *, dry_run: bool) -> None:
        """Add an object to the collection at this path."""
        self._write(path, _Write("POST", "application/json", document), dry_run=dry_run)

    def _write(self, path: str, write: _Write, *, dry_run: bool) -> None:
        if not self.writable:
            raise UllageError("this connection is read-only")
        query = {"fieldManager": "ullage"}
        if dry_run:
            query["dryRun"] = "All"
        with self._open(path, query, _READ_SECONDS, write=write) as chunks:
            b"".join(chunks)

    def close(self) -> None:
        """Interrupt all requests and login programs, and refuse new requests."""
        self.closed.set()
        self._credentials.close()
        self.interrupt()

    def reconnect(self, context: KubeconfigContext) -> None:
        """Go on with this context's credentials and new connections. It must be for the same server."""
        with self._lock:
            old_credentials = self._credentials
            self.context = context
            self._credentials = CredentialProvider(context, self._terminal)
            self._pool = None
            self.reconnections += 1
        old_credentials.close()
        self.interrupt()

    def pause(self, seconds: float) -> None:
        """Wait that long, or until the client is interrupted, reconnected or closed."""
        with self._wake_up:
            if not self.closed.is_set():
                self._wake_up.wait(seconds)

    def seconds_unanswered(self) -> float:
        """Return how long the oldest request has been waiting for its answer to begin. It is 0 if none waits."""
        now = time.monotonic()
        return now - min(list(self._unanswered_since.values()), default=now)

    def interrupt(self) -> None:
        """End every reply that is being read, and every `pause`."""
        with self._wake_up:
            self.interruptions += 1
            self._wake_up.notify_all()
        for response in list(self._open_responses):
            # Another thread may have just finished with the response. Then there is nothing to interrupt.
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                response.shutdown()

    @contextlib.contextmanager
    def _open(
        self,
        path: str,
        query: QueryParameters | None,
        timeout: float,
        *,
        retries: int = 0,
        write: _Write | None = None,
        service_headers: Mapping[str, str] | None = None,
    ) -> Iterator[Iterator[bytes]]:
        url = f"{self.server}{path}?{urlencode(query)}" if query else f"{self.server}{path}"
        try:
            response = self._request(url, timeout, retries, write, service_headers)
            self._open_responses.add(response)
            try:
                yield self._read_chunks(response)
            finally:
                self._open_responses.discard(response)
                response.close()
                response.release_conn()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if pool := self._pool:  # Read it once, because `reconnect` may drop it on another thread.
                pool.clear()  # Its idle connections have probably died too.
            error_class = ApiTimeoutError if isinstance(error, urllib3.exceptions.ReadTimeoutError) else UllageError
            raise error_class(f"can't reach the API server: {root_cause(error)} ({self.server})") from None

    def _read_chunks(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        while chunk := response.read1(_CHUNK_BYTES, decode_content=True):
            self.last_heard = clock.now()
            yield chunk

    def _request(
        self, url: str, timeout: float, retries: int, write: _Write | None, service_headers: Mapping[str, str] | None
    ) -> urllib3.BaseHTTPResponse:
        """Return a successful response. After a 401, the credential is renewed once."""
        may_renew = True
        while not self.closed.is_set():
            credential = self._credentials.current()
            try:
                response = self._send(url, credential, timeout, write, service_headers)
            except urllib3.exceptions.ProtocolError:
                if write:
                    raise  # The write may have been applied, so it must not be sent again.
                # The server may have closed a kept-alive connection just as it was being reused.
                response = self._send(url, credential, timeout, None, service_headers)
            self.last_heard = clock.now()
            if response.status in (HTTPStatus.OK, HTTPStatus.CREATED):
                return response
            error = read_error(response)
            is_from_service = service_headers is not None and not error.is_kubernetes_status
            if error.status == HTTPStatus.UNAUTHORIZED and may_renew and not is_from_service:
                may_renew = False
                self._credentials.reject(credential)
            elif error.retry_after and retries:
                retries -= 1
                self.closed.wait(error.retry_after)
            else:
                raise error
        raise UllageError("the connection was closed")

    def _send(
        self,
        url: str,
        credential: Credential,
        timeout: float,
        write: _Write | None,
        service_headers: Mapping[str, str] | None,
    ) -> urllib3.BaseHTTPResponse:
        pool = self._pool_for(credential)
        headers = self._headers(credential)
        headers.update(service_headers or {})
        if write:
            headers["Content-Type"] = write.content_type
        thread = threading.get_ident()
        self._unanswered_since[thread] = time.monotonic()
        try:
            return pool.request(
                write.method if write else "GET",
                url,
                body=write.body if write else None,
                headers=headers,
                timeout=urllib3.Timeout(connect=min(_CONNECT_SECONDS, timeout), read=timeout),
                retries=False,
                preload_content=False,
            )
        finally:
            del self._unanswered_since[thread]

    def _pool_for(self, credential: Credential) -> urllib3.PoolManager:
        """Return the connection pool. A new client certificate needs new connections, and so a new pool."""
        with self._lock:
            if self._pool is None or self._pool_certificate != credential.certificate:
                self._pool = connection_pool(self.context.cluster, self.server, credential)
                self._pool_certificate = credential.certificate
            return self._pool

    def _headers(self, credential: Credential) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict({"Accept": "application/json", "User-Agent": f"ullage/{__version__}"})
        if not self.context.cluster.disable_compression:
            headers["Accept-Encoding"] = "gzip"
        is_private_connection = self.server.startswith("https:") or is_loopback(self.server)
        if credential.authorization and is_private_connection:
            headers["Authorization"] = credential.authorization
        for name, value in _impersonation_headers(self.context.user):
            if not value.isprintable():
                raise UllageError(f"{value!r} can't be impersonated: it holds a control character")
            # The HTTP library sends headers as Latin-1, and the server reads them as UTF-8.
            headers.add(name, value.encode().decode("latin-1"))
        return headers


def _impersonation_headers(user: KubeconfigUser) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups:
        yield "Impersonate-Group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", value
